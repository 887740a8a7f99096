"""The two clicks that set the ventricle's axis, and the drags that correct it."""

import numpy as np
from numpy.typing import ArrayLike

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.radial_case import RadialGrid
from cardiac4d.radial.slicing import FIELD, grid_about
from cardiac4d.slicer_app.annotation.point_pair import PointPair


class AxisPicker(PointPair):
    """ends: the apex, then the base, as far as they are set; LPS. current: the slices that the study already has."""

    def __init__(self, volume: ImageSequence, current: RadialGrid | None = None) -> None:
        super().__init__()
        self.volume, self.current = volume, current
        if current:
            half = current.long_axis * current.rows * current.pixel_mm[1] / FIELD / 2
            self.ends = [current.to_lps[:3, 3] + half, current.to_lps[:3, 3] - half]

    def grid(self) -> RadialGrid:
        """The slices about the two ends that are shown, or a Refusal."""
        apex, base = self.shown_ends
        return grid_like(self.volume, apex, base, self.current)


def grid_like(volume: ImageSequence, apex: ArrayLike, base: ArrayLike, old: RadialGrid | None) -> RadialGrid:
    """Slices about this axis, each as near as it can be to the old one of its number."""
    if old is None:
        return grid_about(volume, apex, base)
    grid = grid_about(volume, apex, base, old.slices)
    x, y, _ = old.to_lps[:3, 0] @ grid.to_lps[:3, :3]
    return grid.turned(np.arctan2(y, x))
