"""Which of a frame's slices are drawn, and how well they go round the axis."""

import numpy as np

from cardiac4d.core.radial_case import RadialGrid


def distinct_slices(drawn: np.ndarray) -> np.ndarray:
    """The numbers of the (slices,) drawn ones. The last mirrors the first, so it counts only in its absence."""
    slices = np.flatnonzero(drawn)
    return slices[:-1] if drawn[0] and drawn[-1] else slices


def widest_gap_degrees(drawn: np.ndarray) -> float:
    """Between neighbours among (slices,) drawn ones: 180 where there is one, and infinite where there is none."""
    slices, steps = distinct_slices(drawn), len(drawn) - 1
    return float(np.diff(slices, append=slices[0] + steps).max() * 180 / steps) if len(slices) else np.inf


def mirrored(mask: np.ndarray, grid: RadialGrid) -> np.ndarray:
    """The (rows, columns) mask as seen after half a turn."""
    columns = (2 * grid.centre[0] - np.arange(grid.columns)).astype(int)
    return mask.take(columns, axis=1, mode="clip") * (columns < grid.columns)
