"""The checks that every result passes through. Each kind of view adds its own, of the heart against its images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence, contrast
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.result import View
from cardiac4d.core.structures import LV, MYO, STRUCTURES
from cardiac4d.geometry.rasterise import labels_at
from cardiac4d.io.repair import block_means
from cardiac4d.measurements.checks.beat import beat_doubts, has_gap, partial_beat_doubts
from cardiac4d.measurements.checks.coverage import coverage_doubts, synchrony_doubts
from cardiac4d.measurements.checks.size import ml_text, size_doubts

# Of `contrast`, counted so that 1 is the right way round.
_LEAST_BRIGHT, _POORLY_BRIGHT, _POORLY_DARK = 0.65, 0.85, 0.55
_LEAST_LEARNT_ML = 15  # the short-axis network knows adults

ViewCheck = Callable[[BeatingHeart, Measurements, list[ImageSequence]], Iterator[Doubt]]


def review(heart: BeatingHeart, measurements: Measurements, views: Sequence[View] = ()) -> Measurements:
    """The measurements with their doubts among the warnings; refused where they mean nothing."""
    doubts: list[Doubt] = []
    for kind, check in _VIEW_CHECKS.items():
        if images := [view.images for view in views if view.kind == kind]:
            doubts += check(heart, measurements, images)
    doubts += [*size_doubts(heart, measurements), *beat_doubts(measurements)]
    stack = next((block_means(view.images) for view in views if view.kind == "short-axis"), None)
    partial = [*partial_beat_doubts(measurements, stack)]
    whole_beat = not (partial or (stack is not None and has_gap(stack)))
    return replace(measurements, warnings=(*measurements.warnings, *doubts, *partial), whole_beat=whole_beat)


def review_anatomy(heart: BeatingHeart, measurements: Measurements, stack: ImageSequence) -> Measurements:
    """For a beat that is not the stack's own, as in a live scan: only the heart's size, and the stack's coverage."""
    coverage = coverage_doubts(heart, stack, _labels(heart, measurements, stack))
    doubts = *coverage, *_unlearnt_size(measurements), *size_doubts(heart, measurements)
    return replace(measurements, warnings=(*measurements.warnings, *doubts))


def _against_stacks(heart: BeatingHeart, measurements: Measurements, stacks: list[ImageSequence]) -> Iterator[Doubt]:
    for stack in stacks:
        labels = _labels(heart, measurements, stack)
        brighter = _contrast(stack.voxels[_fullest(heart, measurements)], labels[0])
        if brighter < _LEAST_BRIGHT and not heart.given_labels:  # a person's labels say where the ventricle is
            raise Refusal(
                "What was outlined is no brighter than its wall, so it is no ventricle or the contrast is inverted: "
                "give a bright-blood short-axis cine."
            )
        if brighter < _POORLY_BRIGHT:
            yield Doubt("The cavity that was outlined is little brighter than its wall; check the contours.")
        yield from coverage_doubts(heart, stack, labels)
        yield from synchrony_doubts(heart, stack)
    yield from _unlearnt_size(measurements)


def _against_radial_planes(
    heart: BeatingHeart, measurements: Measurements, planes: list[ImageSequence]
) -> Iterator[Doubt]:
    """Never a refusal: a person may have drawn this wall, and a contrast agent makes blood bright."""
    frame = _fullest(heart, measurements)
    if shown := [plane for plane in planes if plane.voxels[frame].any()]:
        labels = np.concatenate([_labels(heart, measurements, plane)[0] for plane in shown])
        if 1 - _contrast(np.concatenate([plane.voxels[frame] for plane in shown]), labels) < _POORLY_DARK:
            yield Doubt(
                "The cavity that was outlined is hardly darker than its wall; check that it lies on the ventricle."
            )


_VIEW_CHECKS: dict[str, ViewCheck] = {"short-axis": _against_stacks, "radial": _against_radial_planes}


def _unlearnt_size(measurements: Measurements) -> Iterator[Doubt]:
    if (volume_ml := measurements.volumes_ml[LV].max()) < _LEAST_LEARNT_ML:
        yield Doubt(
            f"A left ventricle of {ml_text(volume_ml)} is far smaller than any that the network learnt from; "
            "check the size of the voxels, and the contours."
        )


def _contrast(images: np.ndarray, labels: np.ndarray) -> float:
    return contrast(images, labels == STRUCTURES[LV].label, labels == STRUCTURES[MYO].label)


def _fullest(heart: BeatingHeart, measurements: Measurements) -> int:
    """The heart's own ED where it has one, since that may be the only frame that was seen whole."""
    return int(measurements.volumes_ml[LV].argmax() if heart.ed_frame is None else heart.ed_frame)


def _labels(heart: BeatingHeart, measurements: Measurements, images: ImageSequence) -> np.ndarray:
    """(2, slices, rows, columns): at the heart's fullest and emptiest."""
    return labels_at(heart, images, [_fullest(heart, measurements), int(measurements.volumes_ml[LV].argmin())])
