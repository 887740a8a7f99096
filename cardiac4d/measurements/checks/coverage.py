"""Whether a short-axis stack shows the whole of the heart that was found in it."""

from collections.abc import Iterator

import numpy as np

from cardiac4d.core.errors import Doubt
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import STRUCTURES

# Each is a share of that structure's largest section in the same frame.
_WHOLE_WALL, _WIDE_BASE = 0.8, 0.5
_WIDE_APEX, _WIDE_APEX_PER_MM = 0.4, 0.03  # the farther apart the slices, the farther the last may be from the tip
_SLIVER = 0.1

_WIDEST_SPACING_MM = 13
_LV_ABOVE_RV_MM = 25


def coverage_doubts(heart: BeatingHeart, stack: ImageSequence, labels: np.ndarray) -> Iterator[Doubt]:
    """labels: (2, slices, rows, columns), of the heart at its fullest and at its emptiest."""
    if heart.long_axis @ stack.index_to_lps[:3, 2] < 0:
        labels = labels[:, ::-1]
    slice_mm = abs(heart.long_axis @ stack.index_to_lps[:3, 2])
    (full, empty), (_, wall) = ((labels == STRUCTURES[key].label).sum((2, 3)) for key in ("lv", "myo"))

    # Many sound stacks begin in the cavity, but in systole its base sinks and takes the wall out of the first slice.
    if wall[0] > _WHOLE_WALL * wall.max() and empty[0] > _WIDE_BASE * empty.max():
        yield Doubt(
            "The most basal slice is inside the left ventricle even in systole, so the stack may stop short of the "
            "base, and the volumes and ejection fractions may be too low."
        )
    if full[-1] > max(_WIDE_APEX, _WIDE_APEX_PER_MM * slice_mm) * full.max():
        yield Doubt(
            "The stack stops short of the apex, so the volumes are too low and the ejection fractions unreliable."
        )
    right = (labels[0] == STRUCTURES["rv"].label).sum((1, 2))
    lv_base, rv_base = ((areas > _SLIVER * areas.max()).argmax() for areas in (full, right))
    if (above_mm := (rv_base - lv_base) * slice_mm) > _LV_ABOVE_RV_MM:
        yield Doubt(
            f"The left ventricle begins {above_mm:.0f} mm above the right, so it may include some of its atrium, or "
            "the right may lack its base; check the outlines in the basal slices."
        )
    at_the_edge = np.union1d(labels[..., [0, -1]], labels[..., [0, -1], :])
    for key, structures in (("lv", ["lv", "myo"]), ("rv", ["rv"])):
        if STRUCTURES[key].label in at_the_edge:
            name = STRUCTURES[key].name.lower()
            yield Doubt(f"The edge of the pictures cuts the {name}, so its volumes are too low.", structures)
    if slice_mm > _WIDEST_SPACING_MM:
        yield Doubt(
            f"The slices are {slice_mm:.0f} mm apart, so the base is only roughly placed, and an ejection fraction "
            "can be 10 or more points out."
        )
