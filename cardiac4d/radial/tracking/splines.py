"""Smooth motion of the space round the wall, as the radial slices see it.

The field is a cubic B-spline in the radial frame, so it ties the slices together and agrees with itself on the axis.
Its coefficients, (3, MODES), weigh the spline's smoothest modes, scaled so that their squares sum to its roughness.
"""

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from cardiac4d.core.radial_case import RadialGrid

MODES = 110
_KNOTS_A_LENGTH = 4
_STILLNESS = 0.002  # the cost of moving, beside that of stretching


class Splines:
    """The motions of the tissue at these pixels. length: the ventricle's, in pixels."""

    def __init__(self, grid: RadialGrid, slices: np.ndarray, pixels: np.ndarray, length: float) -> None:
        self._grid, self.length = grid, length
        points = grid.pixels_to_radial(slices, pixels)
        spacing = length * grid.pixel_mm[1] / _KNOTS_A_LENGTH
        self._knots = []
        for low, high in zip(points.min(0), points.max(0), strict=True):
            spans = max(round((high - low) / spacing), 1)
            self._knots.append(low + max(high - low, spacing) / spans * np.arange(-3, spans + 4))
        weights = self._weights(slices, pixels)
        sizes = [len(knots) - 4 for knots in self._knots]
        roughness = _STILLNESS * np.eye(weights.shape[1])
        for axis in range(3):
            x, y, z = (np.diff(np.eye(size), n=int(each == axis), axis=0) for each, size in enumerate(sizes))
            roughness += np.kron(np.kron(x.T @ x, y.T @ y), z.T @ z)
        self._modes = linalg.eigh(weights.T @ weights, roughness)[1][:, -MODES:].astype(np.float32)

    def at(self, slices: np.ndarray, pixels: np.ndarray) -> "Tissue":
        modes = self._weights(slices, pixels) @ self._modes * np.float32(self.length)
        return Tissue(slices, pixels.astype(np.float32), modes, self._grid.angles[slices])

    def _weights(self, slices: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """(points, control points)."""
        x, y, z = (
            BSpline.design_matrix(along.clip(knots[3], knots[-4]), knots, 3).toarray().astype(np.float32)
            for along, knots in zip(self._grid.pixels_to_radial(slices, pixels).T, self._knots, strict=True)
        )
        return ((x[:, :, None] * y[:, None]).reshape(len(x), -1, 1) * z[:, None]).reshape(len(x), -1)


class Tissue:
    """Points that move with the field, each within its slice. modes: (points, MODES), in pixels."""

    def __init__(self, slices: np.ndarray, pixels: np.ndarray, modes: np.ndarray, angles: np.ndarray) -> None:
        self.slices, self.pixels, self._modes = slices, pixels, np.ascontiguousarray(modes.T)
        self._cos, self._sin = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)

    def shifts(self, coefficients: np.ndarray) -> np.ndarray:
        """(points, 2), in pixels."""
        x, y, z = coefficients.astype(np.float32) @ self._modes
        return np.stack([x * self._cos + y * self._sin, z], -1)

    def moved(self, coefficients: np.ndarray) -> np.ndarray:
        return self.pixels + self.shifts(coefficients)

    def pull(self, forces: np.ndarray) -> np.ndarray:
        """The transpose of `shifts`, as a mean over the points: (points, 2) to (3, MODES)."""
        return self._in_space(forces) @ self._modes.T / len(forces)

    def curvature(self, slopes: np.ndarray) -> np.ndarray:
        """Gauss-Newton's (3 MODES, 3 MODES) matrix for the mean square of values with these (points, 2) slopes."""
        jacobian = (self._in_space(slopes)[:, None] * self._modes).reshape(-1, len(slopes))
        return (jacobian @ jacobian.T).astype(float) / len(slopes)

    def _in_space(self, vectors: np.ndarray) -> np.ndarray:
        u, v = vectors.T
        return np.stack([u * self._cos, u * self._sin, v], dtype=np.float32)


class ImageStack:
    """values: (images, rows, columns), float32. Each pixel spans `step` of the callers' pixels."""

    def __init__(self, values: np.ndarray, step: float = 1.0) -> None:
        self._flat, self._step = values.ravel(), np.float32(step)
        _, self._rows, self._columns = values.shape

    def sample(self, images: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bilinear (points,) values and their (points, 2) slopes, at (points, 2) as (column, row)."""
        x = (pixels[:, 0] / self._step).clip(0, self._columns - 1.001)
        y = (pixels[:, 1] / self._step).clip(0, self._rows - 1.001)
        column, row = np.floor(x), np.floor(y)
        first = (images * self._rows + row.astype(np.intp)) * self._columns + column.astype(np.intp)
        a, b, c, d = (self._flat[offset:].take(first) for offset in (0, 1, self._columns, self._columns + 1))
        x, y, right = x - column, y - row, b - a
        bend = d - c - right
        down = c - a + x * bend
        return a + x * right + y * down, np.stack([right + y * bend, down], -1) / self._step


def blurred(images: np.ndarray, sigma: float, sigma_slices: float) -> tuple[np.ndarray, float]:
    """(frames, slices, rows, columns) with less speckle, shrunk to suit, and how many pixels each new one spans."""
    frames, slices, rows, columns = images.shape
    step = max(0.8 * sigma, 1)
    down, across = (_gaussian(np.arange(0, size + step, step), size, sigma) for size in (rows, columns))
    around = _gaussian(np.arange(slices), slices, sigma_slices)
    values = np.empty((frames, slices, len(down), len(across)), np.float32)
    for value, frame in zip(values, images, strict=True):
        value[:] = np.tensordot(around, down @ (frame.astype(np.float32) @ across.T), 1)
    return values, step


def _gaussian(centres: np.ndarray, size: int, sigma: float) -> np.ndarray:
    """(centres, size) weights. The far ones are exactly 0, because tiny floats are slow to multiply."""
    offsets = (centres[:, None] - np.arange(size)) / sigma
    weights = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < 4)
    return (weights / weights.sum(1, keepdims=True).clip(1e-9)).astype(np.float32)
