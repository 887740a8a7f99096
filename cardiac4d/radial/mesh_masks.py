"""A heart's meshes as masks on radial slices."""

from collections.abc import Sequence

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.geometry.rasterise import rasterise


def mesh_masks(heart: BeatingHeart, grid: RadialGrid, slices: Sequence[int] | None = None) -> np.ndarray:
    """(frames, slices, rows, columns), uint8: the pixel centres that "lv" and "myo" enclose; by default on all."""
    slices = range(grid.slices) if slices is None else slices
    masks = np.zeros((heart.frames, len(slices), grid.rows, grid.columns), np.uint8)
    for position, index in enumerate(slices):
        for key, value in (("lv", CAVITY), ("myo", WALL)):
            inside = rasterise(heart.meshes[key], grid.index_to_lps(index), (1, grid.rows, grid.columns))
            np.copyto(masks[:, position], value, where=inside[:, 0])
    return masks
