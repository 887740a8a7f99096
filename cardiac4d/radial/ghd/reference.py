"""The paper's own objective (Eq. 11), in torch: Dice through a differentiable voxelisation, minimised by Adam.

It is the reference for the fast solver, and an optional last polish of its result.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from cardiac4d.core.radial_case import WALL, RadialGrid
from cardiac4d.geometry.surface import Surface
from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.template import eigenbasis, laplacian_edges

STEPS, POINTS = 500, 30_000
_WAVES = _PROFILES = 7
_LEARNING_RATE = 1e-2
_LAPLACIAN = _NORMAL = _THICKNESS = 0.01  # beside Dice's 1

# Lengths are in halves of the wall's extent.
_THINNEST = 0.04
_SOFTENING = 0.02  # about half the vertices' spacing, within which they no longer pass for a surface
_STEEPNESS = 10.0
_CHUNK = 1000  # points at a time, to stay in the processor's cache


def descend(
    cup: np.ndarray, masks: np.ndarray, slices: np.ndarray, grid: RadialGrid, steps: int = STEPS, points: int = POINTS
) -> np.ndarray:
    """The cup after these steps, each on fresh random pixels of the (len(slices), rows, columns) masks."""
    basis = eigenbasis(_WAVES, _PROFILES)
    single_modes = np.eye(_WAVES * _PROFILES, dtype=np.float32).reshape(-1, _WAVES, _PROFILES, 1).repeat(3, axis=3)
    modes = torch.tensor(np.stack([template.wall_points(basis.displace(mode))[:, 0] for mode in single_modes], axis=1))
    vertices = template.wall_points(cup)
    centre, size = vertices.mean(axis=0), np.ptp(vertices, axis=0).max() / 2
    start, triangles = torch.tensor((vertices - centre) / size), torch.tensor(template.wall_triangles())

    used = np.argwhere(masks.any(axis=0))
    low, high = (used.min(axis=0) - 4).clip(0), np.minimum(used.max(axis=0) + 5, masks.shape[1:])
    random = np.random.default_rng(0)
    coefficients = torch.zeros(modes.shape[1], 3, requires_grad=True)
    optimiser = torch.optim.Adam([coefficients], _LEARNING_RATE)
    for _ in range(steps):
        index, row, column = random.integers((0, *low), (len(masks), *high), (points, 3)).T
        queries = (grid.pixels_to_radial(slices[index], np.column_stack([column, row])) - centre) / size
        wall = torch.tensor(masks[index, row, column] == WALL)
        surface = Surface(start + modes @ coefficients, triangles)
        inside = occupancy(surface, torch.tensor(queries, dtype=torch.float32))
        loss = 1 - 2 * (inside * wall).sum() / (inside.sum() + wall.sum()) + _regularity(surface, start)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return cup + size * basis.displace(coefficients.detach().numpy().reshape(_WAVES, _PROFILES, 3))


def occupancy(surface: Surface, queries: Tensor) -> Tensor:
    """(queries,), from 0 outside to 1 inside: the solid angle that the surface's vertices fill, sharpened."""
    areas = surface.vertex_areas()
    windings = [
        checkpoint(_winding, surface.points, areas, chunk, use_reentrant=False) for chunk in queries.split(_CHUNK)
    ]
    return torch.sigmoid(_STEEPNESS * (torch.cat(windings) - 0.5))


def _winding(points: Tensor, areas: Tensor, queries: Tensor) -> Tensor:
    squared = torch.addmm(points.square().sum(1) + _SOFTENING**2, queries, points.T, alpha=-2)
    falloff = (squared + queries.square().sum(1, keepdim=True)).rsqrt().pow(3)
    sums = falloff @ torch.cat([areas, (points * areas).sum(1, keepdim=True)], 1)
    return (sums[:, 3] - (sums[:, :3] * queries).sum(1)) / (4 * torch.pi)


def _regularity(surface: Surface, start: Tensor) -> Tensor:
    first, second, weights = map(torch.from_numpy, laplacian_edges())
    moves = surface.points - start
    laplacian = (weights * (moves[first] - moves[second]).square().sum(1)).sum()
    one, other = functional.normalize(surface.area_vectors(), dim=1)[torch.from_numpy(template.wall_neighbours())]
    normal = (1 - (one * other).sum(1)).mean()
    rings, outwards = (part[:-2].view(-1, template.AROUND, 3) for part in (surface.points, surface.normals()))
    thickness = ((rings[template.INNER] - rings[template.OUTER].flip(0)) * outwards[template.INNER]).sum(2)
    thinness = functional.relu(1 - thickness / _THINNEST).square().mean()
    return _LAPLACIAN * laplacian + _NORMAL * normal + _THICKNESS * thinness
