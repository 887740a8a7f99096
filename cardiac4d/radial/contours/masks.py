"""A contour as a mask."""

import numpy as np

from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.geometry.rasterise import fill_outlines
from cardiac4d.radial.contours.shapes import Contour, signed_area


def contour_mask(contour: Contour, grid: RadialGrid) -> np.ndarray:
    """(rows, columns), uint8: the wall, and the cavity that a straight line between its ends closes."""
    mask = np.zeros((1, grid.rows, grid.columns), np.uint8)
    wall, cavity = contour.outlines()
    for value, polygon in ((CAVITY, cavity), (WALL, wall)):
        corners = to_pixels(polygon if signed_area(polygon) > 0 else polygon[::-1], grid)
        segments = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
        fill_outlines(mask, value, np.zeros(len(segments), np.intp), segments)
    return mask[0]


def to_pixels(points: np.ndarray, grid: RadialGrid) -> np.ndarray:
    """(..., 2) contour points as (column, row)."""
    return points / grid.pixel_mm + grid.centre


def from_pixels(pixels: np.ndarray, grid: RadialGrid) -> np.ndarray:
    """(..., 2) as (column, row) to contour points."""
    return (pixels - grid.centre) * grid.pixel_mm
