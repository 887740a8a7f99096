"""Radial slices as volumes on a cubic grid (FeEcho4D's cylindrical volume embedding)."""

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.radial_case import RadialCase, RadialGrid

_MOST_VOXELS = 24e6  # over all frames
_MARGIN = 0.25  # of the ventricle's width, on each side


def embed(stack: np.ndarray, grid: RadialGrid, across_mm: np.ndarray, down_mm: np.ndarray) -> np.ndarray:
    """(slices, rows, columns) as (z, y, x) of the radial frame, each voxel from its nearest pixel; 0 outside them.

    across_mm: the voxels' x and y. down_mm: their z.
    """
    x, y = np.meshgrid(across_mm, across_mm)
    slices, pixels = grid.radial_to_pixels(np.stack([x, y, np.zeros_like(x)], axis=-1))
    columns = pixels[..., 0].round().astype(np.intp)
    rows = (down_mm / grid.pixel_mm[1] + grid.centre[1]).round().astype(np.intp)
    by_row = np.zeros((len(rows), grid.slices, grid.columns + 1), stack.dtype)  # the last column stays empty
    seen = (rows >= 0) & (rows < grid.rows)
    by_row[seen, :, :-1] = stack[:, rows[seen]].swapaxes(0, 1)
    columns[(columns < 0) | (columns >= grid.columns)] = grid.columns
    return by_row.reshape(len(rows), -1).take(slices.round().astype(np.intp) * (grid.columns + 1) + columns, axis=1)


def images_around(case: RadialCase, heart: BeatingHeart) -> ImageSequence:
    """The case's pictures around the ventricle as volumes, which a scene can cut in any plane."""
    points = (heart.meshes["myo"].points - case.to_lps[:3, 3]) @ case.to_lps[:3, :3]
    radius, top, bottom = np.abs(points[..., :2]).max(), points[..., 2].min(), points[..., 2].max()
    margin = 2 * _MARGIN * radius
    radius, top, bottom = radius + margin, top - margin, bottom + margin
    step = max(min(case.pixel_mm), np.cbrt(4 * radius**2 * (bottom - top) * case.frames / _MOST_VOXELS))
    across = np.arange(-(radius // step), radius // step + 1) * step
    down = np.arange(top // step, bottom // step + 1) * step
    index_to_radial = np.diag([step, step, step, 1])
    index_to_radial[:3, 3] = across[0], across[0], down[0]
    voxels = np.stack([embed(stack, case.grid, across, down) for stack in case.images])
    return ImageSequence(voxels, case.to_lps @ index_to_radial, case.times_ms, kind="radial case")
