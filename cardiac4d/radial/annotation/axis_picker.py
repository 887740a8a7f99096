"""The two clicks that set the ventricle's axis, and the drags that correct it."""

import numpy as np
from numpy.typing import ArrayLike

from cardiac4d.radial.case import RadialGrid
from cardiac4d.radial.slicing import FIELD, grid_about
from cardiac4d.sequence import ImageSequence


class AxisPicker:
    """ends: the apex, then the base, as far as they are set; LPS. current: the slices that the study already has."""

    def __init__(self, volume: ImageSequence, current: RadialGrid | None = None) -> None:
        self.volume, self.current = volume, current
        self.ends: list[np.ndarray] = []
        if current:
            half = current.long_axis * current.rows * current.pixel_mm[1] / FIELD / 2
            self.ends = [current.to_lps[:3, 3] + half, current.to_lps[:3, 3] - half]
        self.moved = False
        self._pointer: np.ndarray | None = None
        self._held: int | None = None

    @property
    def shown_ends(self) -> list[np.ndarray]:
        """Between the two clicks, the pointer stands in for the base."""
        return [*self.ends, self._pointer] if len(self.ends) == 1 and self._pointer is not None else self.ends

    def press(self, point: np.ndarray) -> None:
        """Set the next end or, once there are two, move the nearer."""
        if len(self.ends) < 2:
            self.ends.append(point)
        self._held = int(np.linalg.norm(np.array(self.ends) - point, axis=1).argmin())
        self._pointer, self.moved = None, True
        self.ends[self._held] = point

    def move(self, point: np.ndarray) -> None:
        if self._held is None:
            self._pointer = point
        else:
            self.ends[self._held] = point

    def release(self) -> None:
        self._held = None

    def swap(self) -> None:
        self.ends.reverse()
        self.moved = True

    def clear(self) -> None:
        self.ends, self._held, self.moved = [], None, True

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
