"""How far each slice of a stack lies from the others, in its own plane, because each had its own breath-hold."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SliceShifts:
    """normal: (3,), LPS unit vector. heights_mm: (slices,), where the slices through the ventricle lie along it.

    shifts_mm: (slices, 3), LPS: how far the heart in each slice lies from where the other slices put it.
    """

    normal: np.ndarray
    heights_mm: np.ndarray
    shifts_mm: np.ndarray

    def undo(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) LPS points without the shifts. Each moves within its own plane, so volumes are kept."""
        order, heights = self.heights_mm.argsort(), points @ self.normal
        shifts = [np.interp(heights, self.heights_mm[order], shift) for shift in self.shifts_mm[order].T]
        return (points - np.stack(shifts, -1)).astype(points.dtype)

    def to_json(self) -> dict[str, list]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_json(cls, document: dict[str, list]) -> "SliceShifts":
        return cls(**{name: np.array(values) for name, values in document.items()})
