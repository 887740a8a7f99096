"""A heart's meshes as masks on radial slices."""

import numpy as np

from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.heart import BeatingHeart
from cardiac4d.radial.case import CAVITY, WALL, RadialGrid


def mesh_masks(heart: BeatingHeart, grid: RadialGrid) -> np.ndarray:
    """(frames, slices, rows, columns), uint8: the pixel centres that "lv" and "myo" enclose."""
    masks = np.zeros((heart.frames, grid.slices, grid.rows, grid.columns), np.uint8)
    for index in range(grid.slices):
        for key, value in (("lv", CAVITY), ("myo", WALL)):
            inside = rasterise(heart.meshes[key], grid.index_to_lps(index), (1, grid.rows, grid.columns))
            np.copyto(masks[:, index], value, where=inside[:, 0])
    return masks
