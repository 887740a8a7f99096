"""Pulling a surface onto one border of the segmentation branch's contours, by point-to-plane least squares.

The correction is linear in each tetrahedron of a coarse grid. The normals stay those of the reference frame, so one
factorisation serves every frame and every step.
"""

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.geometry.surface import Surface
from cardiac4d.geometry.tet_grid import Graph, TetGrid, interpolate
from cardiac4d.tetheart.contours import ContourStack

_CELLS = (14, 16, 16)
_STIFFNESS = 0.05
_ANCHOR = 0.003
_PROBES = 2500
# How far along its normal each step lets a vertex look for its border, in view units.
_SEARCH_RANGES = (0.12, 0.06, 0.03)
_SEARCH_SAMPLES = 6


def pull_onto_border(
    border: int,
    surface: Surface,
    points: Tensor,
    contours: list[ContourStack],
    on_border: Tensor | None = None,
    carried: Tensor | None = None,
) -> Tensor:
    """(frames, vertices, 3) moves for the surface's (frames, vertices, 3) points, one frame for each of `contours`.

    on_border: (vertices,), boolean, where only some of the surface is this border.
    carried: (more, 3) points of the reference frame that go along; their moves follow the surface's own.
    """
    device = points.device
    grid = TetGrid(_CELLS, device)
    corners, weights = grid.embed(surface.points if carried is None else torch.cat([surface.points, carried]))
    members, corners = corners.unique(return_inverse=True)

    probes = torch.arange(len(surface.points), device=device) if on_border is None else on_border.nonzero()[:, 0]
    probes = probes[:: len(probes) // _PROBES + 1]
    areas = surface.vertex_areas()[probes]
    normals, shares = functional.normalize(areas, dim=1), areas.norm(dim=1)
    shares *= len(members) / shares.sum()
    # A probe's move along its normal is the dot product of `gains` with these of the nodes' coordinates.
    unknowns = (corners[probes, :, None] * 3 + torch.arange(3, device=device)).flatten(1)
    gains = (weights[probes, :, None] * normals[:, None]).flatten(1)
    cholesky = torch.linalg.cholesky(_normal_matrix(unknowns, gains, shares, grid.graph(members)))

    node_moves = points.new_zeros(len(members), 3, len(points))
    for reach in _SEARCH_RANGES:
        moves = interpolate(node_moves, corners[probes], weights[probes]).permute(2, 0, 1)
        frames = zip(contours, points[:, probes] + moves, strict=True)
        gaps = torch.stack([_gaps(stack, border, at, normals, reach) for stack, at in frames])
        wanted = ((moves * normals).sum(-1) + gaps).T * shares[:, None]
        right_side = points.new_zeros(len(cholesky), len(points))
        right_side.index_add_(0, unknowns.flatten(), (gains[..., None] * wanted[:, None]).flatten(0, 1))
        node_moves = torch.cholesky_solve(right_side, cholesky).unflatten(0, (-1, 3))
    return interpolate(node_moves.transpose(1, 2), corners, weights).transpose(0, 1)


def _normal_matrix(unknowns: Tensor, gains: Tensor, shares: Tensor, graph: Graph) -> Tensor:
    nodes = len(graph.neighbours)
    identity = torch.eye(nodes, device=gains.device)
    smoothness = _STIFFNESS * (identity - graph.mean(identity)) + _ANCHOR * identity
    matrix = gains.new_zeros(nodes, 3, nodes, 3)
    matrix.diagonal(dim1=1, dim2=3).add_(smoothness[..., None])
    places = unknowns[:, :, None] * 3 * nodes + unknowns[:, None]
    products = gains[:, :, None] * gains[:, None] * shares[:, None, None]
    return matrix.flatten().index_add_(0, places.flatten(), products.flatten()).view(3 * nodes, -1)


def _gaps(contours: ContourStack, border: int, points: Tensor, normals: Tensor, reach: float) -> Tensor:
    """(points,): how far along its normal each point's border lies; zero where there is none within reach."""
    steps = torch.linspace(-reach, reach, _SEARCH_SAMPLES, device=points.device)[:, None]
    distances = contours.border_at(border, points + steps[..., None] * normals)
    inner, outer = distances[:-1], distances[1:]
    crossings = steps[:-1] + (steps[1] - steps[0]) * inner / (inner - outer)
    crossings = torch.where((inner < 0) & (outer >= 0), crossings, torch.inf)
    return crossings.gather(0, crossings.abs().min(0, keepdim=True).indices)[0].nan_to_num(posinf=0)
