"""Stacks of pictures, read between their pixels."""

import numpy as np


class Pictures:
    """values: (pictures, rows, columns), float32. Each pixel spans `step` of the callers' pixels."""

    def __init__(self, values: np.ndarray, step: float = 1.0) -> None:
        self._flat, self._step = values.ravel(), np.float32(step)
        _, self._rows, self._columns = values.shape

    def sample(self, pictures: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bilinear (points,) values and their (points, 2) slopes, at (points, 2) as (column, row)."""
        x = (pixels[:, 0] / self._step).clip(0, self._columns - 1.001)
        y = (pixels[:, 1] / self._step).clip(0, self._rows - 1.001)
        column, row = np.floor(x), np.floor(y)
        first = (pictures * self._rows + row.astype(np.intp)) * self._columns + column.astype(np.intp)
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
