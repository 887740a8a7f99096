"""Radial slices as volumes on a cubic grid (FeEcho4D's cylindrical volume embedding)."""

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.radial_case import RadialCase, RadialGrid
from cardiac4d.core.result import View

_MOST_VOXELS = 24e6  # over all frames
_PLANES = 6  # enough to check the contours and the contrast by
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


def views_of(case: RadialCase, heart: BeatingHeart) -> list[View]:
    """A result's views: volumes round the ventricle, and a few of the planes that have images, cropped to it."""
    radius, top, bottom = _cylinder(case, heart)
    reach = np.array([[-radius, top], [radius, bottom]]) / case.pixel_mm + case.grid.centre
    (left, first), (right, last) = reach.round().astype(int).clip(0)
    to_crop = np.eye(4)
    to_crop[:2, 3] = left, first

    imaged = [index for index in range(case.slices - 1) if case.images[:, index].any()] or range(case.slices - 1)
    views = [View("volume", "volume", images_around(case, heart), acquired=False)]
    for index in dict.fromkeys(imaged[len(imaged) * n // _PLANES] for n in range(_PLANES)):
        pixels = case.images[:, index, None, first : last + 1, left : right + 1].copy()
        plane = ImageSequence(pixels, case.grid.index_to_lps(index) @ to_crop, case.times_ms, kind="radial case")
        views.append(View(f"Slice {index}, {np.degrees(case.grid.angles[index]):.0f}°", "radial", plane))
    return views


def images_around(case: RadialCase, heart: BeatingHeart) -> ImageSequence:
    """The case's images around the ventricle as volumes, which a scene can cut in any plane."""
    radius, top, bottom = _cylinder(case, heart)
    step = max(min(case.pixel_mm), np.cbrt(4 * radius**2 * (bottom - top) * case.frames / _MOST_VOXELS))
    across = np.arange(-(radius // step), radius // step + 1) * step
    down = np.arange(top // step, bottom // step + 1) * step
    index_to_radial = np.diag([step, step, step, 1])
    index_to_radial[:3, 3] = across[0], across[0], down[0]
    voxels = np.stack([embed(stack, case.grid, across, down) for stack in case.images])
    return ImageSequence(voxels, case.to_lps @ index_to_radial, case.times_ms, kind="radial case")


def _cylinder(case: RadialCase, heart: BeatingHeart) -> tuple[float, float, float]:
    """Its radius, top and bottom in the radial frame, in mm: round the heart, with a margin."""
    points = (np.hstack([mesh.points for mesh in heart.meshes.values()]) - case.to_lps[:3, 3]) @ case.to_lps[:3, :3]
    radius = np.abs(points[..., :2]).max()
    margin = 2 * _MARGIN * radius
    return radius + margin, points[..., 2].min() - margin, points[..., 2].max() + margin
