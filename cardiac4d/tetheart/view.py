"""View space, in which the networks see every heart the same way, and slices sampled in it.

View space is the cube from -1 to 1 around the ventricles: x runs from the RV to the LV and z from the base to the
apex. A plane is a (3, 3) tensor whose rows are the centre of a square image, and the unit vectors along its columns
and its rows. The image spans -1 to 1 along both.
"""

import torch
from torch import Tensor
from torch.nn import functional

# Half the cube's width, over the semi-major axis of the ventricles' silhouette and over their length.
_WIDTH_PER_RADIUS = 1.3
_WIDTH_PER_LENGTH = 0.6


def view_around(left: Tensor, right: Tensor, index_to_mm: Tensor, base_first: bool) -> Tensor:
    """The (4, 4) matrix from view space to millimetres that frames the ventricles.

    left, right: (slices, rows, columns), from 0 to 1: the LV with its wall, and the RV.
    index_to_mm: (4, 4), from (column, row, slice, 1).
    """
    both = (left + right).clamp(max=1)
    rows, columns = torch.meshgrid(*(torch.arange(n).to(index_to_mm) for n in both.shape[1:]), indexing="ij")
    pixels_mm = torch.stack([columns, rows], -1).reshape(-1, 2) @ index_to_mm[:3, :2].T

    def centroid(weights: Tensor) -> Tensor:
        return weights.flatten() @ pixels_mm / weights.sum().clamp(min=1e-6)

    silhouette = both.amax(0)
    radius_mm = 2 * torch.linalg.eigvalsh(torch.cov(pixels_mm.T, aweights=silhouette.flatten()))[-1].sqrt()
    presence = both.amax((1, 2))
    middle_slice = presence @ torch.arange(len(presence)).to(presence) / presence.sum()
    step_mm = index_to_mm[:3, 2]
    z = functional.normalize(torch.linalg.cross(index_to_mm[:3, 0], index_to_mm[:3, 1]), dim=0)
    z = z * torch.sign(z @ step_mm) * (1 if base_first else -1)
    x = functional.normalize(centroid(left.sum(0)) - centroid(right.sum(0)), dim=0)
    half_width = torch.maximum(_WIDTH_PER_RADIUS * radius_mm, _WIDTH_PER_LENGTH * presence.sum() * (z @ step_mm).abs())
    view = torch.eye(4).to(index_to_mm)
    view[:3, :3] = torch.stack([x, torch.linalg.cross(z, x), z], 1) * half_width
    view[:3, 3] = index_to_mm[:3, 3] + centroid(silhouette) + middle_slice * step_mm
    return view


def transform(matrix: Tensor, points: Tensor) -> Tensor:
    """Apply a (4, 4) matrix to (..., 3) points."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def level_planes(heights: Tensor) -> Tensor:
    """(slices, 3, 3): the planes square to z at these (slices,) heights."""
    planes = torch.eye(3).to(heights).roll(1, 0).repeat(len(heights), 1, 1)
    planes[:, 0, 2] = heights
    return planes


def tipped_plane(height: Tensor, normal: Tensor) -> Tensor:
    """(3, 3): the level plane at this height, after the least turn that gives it this (3,) unit normal."""
    axes = torch.eye(3).to(normal)
    return torch.cat([axes[2:] * height, axes[:2] - normal[:2, None] * (normal + axes[2]) / (1 + normal[2])])


def plane_normals(planes: Tensor) -> Tensor:
    """(..., 3) of (..., 3, 3) planes."""
    return torch.linalg.cross(planes[..., 1, :], planes[..., 2, :])


def slice_heights(view_to_index: Tensor, slices: int) -> Tensor:
    """(slices,): where each slice of a stack crosses the z axis."""
    return (torch.arange(slices).to(view_to_index) - view_to_index[2, 3]) / view_to_index[2, 2]


def cell_centres(count: int, like: Tensor) -> Tensor:
    """(count,): the centres of equal cells that fill -1 to 1."""
    return (torch.arange(count, device=like.device) * 2 + 1) / count - 1


def plane_points(planes: Tensor, size: int) -> Tensor:
    """(slices, size, size, 3): the pixel centres of each plane's image."""
    steps = cell_centres(size, planes)
    centre, across, down = planes[:, :, None, None].unbind(1)
    return centre + steps[:, None] * across + steps[:, None, None] * down


def sample_stack(stack: Tensor, indices: Tensor, outside: str = "zeros") -> Tensor:
    """Interpolate a (channels, slices, rows, columns) stack at (a, b, c, 3) positions as (column, row, slice).

    Returns (channels, a, b, c). `outside` is grid_sample's padding mode.
    """
    size = indices.new_tensor(stack.shape[:0:-1])
    grid = (indices * 2 + 1) / size - 1
    return functional.grid_sample(stack[None], grid[None], padding_mode=outside, align_corners=False)[0]


def sample_level_stack(stack: Tensor, heights: Tensor, points: Tensor, outside: str = "zeros") -> Tensor:
    """Interpolate (channels, slices, size, size) maps on evenly spaced level planes at (..., 3) points of view space.

    Returns (channels, ...).
    """
    slices = (points[..., 2:] - heights[0]) / (heights[1] - heights[0])
    indices = torch.cat([((points[..., :2] + 1) * stack.shape[-1] - 1) / 2, slices], -1)
    return sample_stack(stack, indices.reshape(1, 1, -1, 3), outside).reshape(len(stack), *points.shape[:-1])


def sample_volumes(volumes: Tensor, points: Tensor) -> Tensor:
    """Interpolate (frames, channels, z, y, x) volumes that fill the cube at (frames, points, 3).

    Returns (frames, channels, points).
    """
    grid = points[:, None, None]
    return functional.grid_sample(volumes, grid, padding_mode="border", align_corners=False)[:, :, 0, 0]


def nearest_planes(planes: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` planes nearest to each of (..., 3) points, or all where there are fewer.

    Returns their (..., count) indices, and (..., count, 3): the point across, down and above each plane's centre.
    """
    centre, across, down = planes.unbind(1)
    axes = torch.stack([across, down, plane_normals(planes)], 1)
    local = (points @ axes.flatten(0, 1).T).unflatten(-1, (-1, 3)) - (axes * centre[:, None]).sum(-1)
    if len(planes) == 1:
        return torch.zeros_like(local[..., 0], dtype=torch.long), local
    nearest = local[..., 2].abs().topk(min(count, len(planes)), largest=False).indices
    return nearest, local.gather(-2, nearest[..., None].expand(*nearest.shape, 3))


def coarsen(stack: Tensor, index_to_mm: Tensor, pixel_mm: float) -> tuple[Tensor, Tensor]:
    """Average a (channels, slices, rows, columns) stack down to pixels of about this size, with its new matrix."""
    old = index_to_mm.new_tensor(stack.shape[:1:-1])
    off_tie = 0.013  # fields of view are round numbers, and noise must not decide which way 87.5 goes
    new = (old * index_to_mm[:3, :2].norm(dim=0) / pixel_mm + off_tie).round().clamp(min=1).minimum(old)
    rescale = torch.eye(4).to(index_to_mm)
    rescale[[0, 1], [0, 1]] = old / new
    rescale[:2, 3] = (old / new - 1) / 2
    size = new.flip(0).int().tolist()
    return functional.interpolate(stack, size, mode="bilinear", antialias=True), index_to_mm @ rescale


def standardise(images: Tensor) -> Tensor:
    """Give each (..., rows, columns) image zero mean and unit spread, leaving out the zeros beyond the scan."""
    # A ramp, since rounding leaks a trace of the next slice into pixels that are exactly zero.
    scanned = (images / (1e-3 * images.amax((-2, -1), keepdim=True)).clamp(min=1e-12)).clamp(0, 1)
    count = scanned.sum((-2, -1), keepdim=True).clamp(min=1)
    centred = images - images.sum((-2, -1), keepdim=True) / count
    spread = ((centred * scanned).square().sum((-2, -1), keepdim=True) / count).sqrt()
    return (centred / spread.clamp(min=1e-12)).clamp(-5, 5)
