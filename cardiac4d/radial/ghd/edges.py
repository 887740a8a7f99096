"""The edges of a frame's masks as points in space."""

from dataclasses import dataclass

import numpy as np

from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid

# What lies on the two sides of an edge: cavity and wall, wall and background, cavity and background.
ENDO, EPI, BASE = 0, 1, 2
_KIND = np.zeros(256, np.int8)
_KIND[[CAVITY ^ WALL, WALL, CAVITY]] = ENDO, EPI, BASE

_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Edges:
    """points: (3, points), in an order such that any first few are spread over all the edges. kinds: (points,).

    cut_off: the masks reach the picture's border.
    """

    points: np.ndarray
    kinds: np.ndarray
    cut_off: bool


def find_edges(masks: np.ndarray, slices: np.ndarray, grid: RadialGrid, count: int) -> Edges:
    """`count` of the points midway between unlike pixels. masks: (len(slices), rows, columns), uint8."""
    used = masks.max(axis=0, initial=0)
    used_rows, used_columns = np.flatnonzero(used.any(axis=1)), np.flatnonzero(used.any(axis=0))
    if not len(used_rows):
        return Edges(np.empty((3, 0), np.float32), np.empty(0, np.int8), cut_off=False)
    (top, bottom), (left, right) = used_rows[[0, -1]], used_columns[[0, -1]]
    box = np.zeros((len(masks), bottom - top + 3, right - left + 3), np.uint8)
    box[:, 1:-1, 1:-1] = masks[:, top : bottom + 1, left : right + 1]

    flat, width = box.ravel(), box.shape[2]
    across, down = (np.flatnonzero(flat[:-step] != flat[step:]) for step in (1, width))
    chosen = (np.arange(count) * _GOLDEN % 1 * (len(across) + len(down))).astype(np.intp)
    pixels, is_down = np.concatenate([across, down])[chosen], chosen >= len(across)
    kinds = _KIND[flat[pixels] ^ flat[pixels + np.where(is_down, width, 1)]]
    index, row, column = np.unravel_index(pixels, box.shape)
    midway = np.stack([column + 0.5 * ~is_down + (left - 1), row + 0.5 * is_down + (top - 1)], axis=1)
    points = np.ascontiguousarray(grid.pixels_to_radial(slices[index], midway).T, np.float32)
    return Edges(points, kinds, bool(min(top, left) == 0 or bottom == grid.rows - 1 or right == grid.columns - 1))
