"""Echo: Simpson's rule, which takes the cavity for a pile of discs."""

import numpy as np

from cardiac4d.core.radial_case import CAVITY, RadialGrid

_DISCS = 50


def simpson_ml(mask: np.ndarray, crossing: np.ndarray, grid: RadialGrid) -> float:
    """From the (rows, columns) masks of two slices at right angles. One mask given twice makes the discs round."""
    widths_mm = (np.stack([mask, crossing]) == CAVITY).sum(axis=2) * grid.pixel_mm[0]
    first, last = np.flatnonzero(widths_mm.any(axis=0))[[0, -1]]
    height = (last + 1 - first) / _DISCS  # in rows
    middles = first - 0.5 + height * (np.arange(_DISCS) + 0.5)
    one, other = (np.interp(middles, np.arange(grid.rows), widths) for widths in widths_mm)
    return float(np.pi / 4 * one @ other * height * grid.pixel_mm[1] / 1000)
