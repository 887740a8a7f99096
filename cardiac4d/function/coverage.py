"""Whether a short-axis cine shows the whole of the heart that was found in it, and the whole of its beat."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cardiac4d.function.measurements import Measurements
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.heart import BeatingHeart
from cardiac4d.sequence import ImageSequence

_WIDE = 0.5  # of the cavity's largest area in that frame
_STUBBY = 1.15  # the cavity's length over its width at ED
_LARGEST_JUMP = 2  # from the last frame back to the first, over the largest step between any others


def coverage_warnings(sequence: ImageSequence, heart: BeatingHeart, measurements: Measurements) -> Iterator[str]:
    lv = heart.meshes["lv"]
    keyframes = replace(lv, points=lv.points[[measurements.ed_frame, measurements.es_frame]])
    cavity = rasterise(keyframes, sequence.index_to_lps, sequence.voxels.shape[1:])
    if heart.long_axis @ sequence.index_to_lps[:3, 2] < 0:
        cavity = cavity[:, ::-1]
    column_mm, row_mm, slice_mm = sequence.spacing_mm
    ed_mm2, es_mm2 = cavity.sum((2, 3)) * column_mm * row_mm  # (slices,), from the base
    length_mm, width_mm = np.count_nonzero(ed_mm2) * slice_mm, 2 * np.sqrt(ed_mm2.max() / np.pi)

    # Many sound stacks begin in the cavity, so that alone says little.
    if es_mm2[0] > _WIDE * es_mm2.max() and length_mm < _STUBBY * width_mm:
        yield "The stack seems to stop short of the base, so the volumes and ejection fractions may be too low."
    if ed_mm2[-1] > _WIDE * ed_mm2.max():
        yield "The stack stops short of the apex, so the volumes are too low and the ejection fractions unreliable."
    if cavity[..., [0, -1]].any() or cavity[..., [0, -1], :].any():
        yield "The edge of the pictures cuts the left ventricle, so its volumes are too low."
    curve = measurements.volumes_ml["lv"]
    if abs(curve[-1] - curve[0]) > _LARGEST_JUMP * np.abs(np.diff(curve)).max():
        yield "The volume curve does not return to its start, so the frames may miss end-diastole or end-systole."
