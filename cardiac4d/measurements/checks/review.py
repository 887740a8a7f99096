"""The checks that every result passes through, whichever method made it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cardiac4d.core.errors import Doubt
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.radial_case import CAVITY, WALL, RadialCase
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.measurements.checks.beat import beat_doubts
from cardiac4d.measurements.checks.contrast import echo_doubts, mri_doubts
from cardiac4d.measurements.checks.coverage import coverage_doubts
from cardiac4d.measurements.checks.size import size_doubts
from cardiac4d.measurements.checks.synchrony import synchrony_doubts
from cardiac4d.radial.masks import mesh_masks

_RADIAL_SLICES = 6  # enough to judge the contrast by


def review(
    heart: BeatingHeart, measurements: Measurements, images: ImageSequence | RadialCase | None = None
) -> Measurements:
    """The measurements with their doubts among the warnings; refused where they mean nothing.

    images: the short-axis cine or the radial slices that the heart was found in.
    """
    fullest = _fullest(heart, measurements)
    doubts: list[Doubt] = []
    if isinstance(images, ImageSequence):
        labels = _labels(heart, measurements, images)
        cavity, wall = (labels[0] == STRUCTURES[key].label for key in ("lv", "myo"))
        doubts += mri_doubts(images.voxels[fullest], cavity, wall, labelled=bool(heart.given_labels))
        doubts += coverage_doubts(heart, images, labels)
        doubts += synchrony_doubts(heart, images)
    elif images:
        doubts += _against_radial_slices(heart, images, fullest)
    doubts += [*size_doubts(heart, measurements), *beat_doubts(measurements)]
    return replace(measurements, warnings=(*measurements.warnings, *doubts))


def review_anatomy(heart: BeatingHeart, measurements: Measurements, stack: ImageSequence) -> Measurements:
    """For a beat that is not the stack's own, as in a live scan: only the heart's size, and the stack's coverage."""
    doubts = *coverage_doubts(heart, stack, _labels(heart, measurements, stack)), *size_doubts(heart, measurements)
    return replace(measurements, warnings=(*measurements.warnings, *doubts))


def _fullest(heart: BeatingHeart, measurements: Measurements) -> int:
    """The heart's own ED where it has one, since that may be the only frame that was seen whole."""
    return int(measurements.volumes_ml["lv"].argmax() if heart.ed_frame is None else heart.ed_frame)


def _labels(heart: BeatingHeart, measurements: Measurements, stack: ImageSequence) -> np.ndarray:
    """(2, slices, rows, columns): at the heart's fullest and emptiest."""
    frames = [_fullest(heart, measurements), int(measurements.volumes_ml["lv"].argmin())]
    return label_image(_only(heart, frames), stack.index_to_lps, stack.voxels.shape[1:])


def _only(heart: BeatingHeart, frames: list[int]) -> BeatingHeart:
    return replace(heart, meshes={key: replace(mesh, points=mesh.points[frames]) for key, mesh in heart.meshes.items()})


def _against_radial_slices(heart: BeatingHeart, case: RadialCase, fullest: int) -> Iterator[Doubt]:
    pictured = np.flatnonzero(case.images[fullest].any((1, 2)))
    if slices := pictured[:: max(len(pictured) // _RADIAL_SLICES, 1)].tolist():
        masks = mesh_masks(_only(heart, [fullest]), case.grid, slices)[0]
        yield from echo_doubts(case.images[fullest, slices], masks == CAVITY, masks == WALL)
