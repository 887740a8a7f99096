"""Differentiable marching tetrahedra, with kaolin's argument conventions."""

from functools import cache
from itertools import combinations

import torch
from torch import Tensor

_EDGES = list(combinations(range(4), 2))


def marching_tetrahedra(vertices: Tensor, tets: Tensor, sdf: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """The zero level of a field on a tetrahedral grid (Doi and Koide, 1991; Shen et al., 2021).

    vertices: (batch, vertices, 3). tets: (tetrahedra, 4), vertex indices. sdf: (batch, vertices).
    Returns, for each item of the batch, (points, 3) positions and (triangles, 3) indices. The positions are
    differentiable in `vertices` and `sdf`. Triangles of positively oriented tetrahedra face the positive side.
    """
    surfaces = [_unbatched(positions, tets, field) for positions, field in zip(vertices, sdf, strict=True)]
    return [points for points, _ in surfaces], [triangles for _, triangles in surfaces]


def _unbatched(vertices: Tensor, tets: Tensor, sdf: Tensor) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        cases = ((sdf > 0)[tets] * tets.new_tensor([1, 2, 4, 8])).sum(1)
        corners = _triangle_table().to(tets.device)[cases]  # (tetrahedra, 2 triangles, 3 corners, 2 ends)
        tet, triangle = (corners[:, :, 0, 0] >= 0).nonzero(as_tuple=True)
        start, end = tets[tet].gather(1, corners[tet, triangle].flatten(1)).unflatten(1, (3, 2)).unbind(2)
        edges, triangles = (start.minimum(end) * len(sdf) + start.maximum(end)).unique(return_inverse=True)
        first, second = edges // len(sdf), edges % len(sdf)
    share = sdf[first] / (sdf[first] - sdf[second])
    return torch.lerp(vertices[first], vertices[second], share[:, None]), triangles


@cache
def _triangle_table() -> Tensor:
    """(16 sign patterns, 2, 3, 2): the edge that each triangle corner lies on, or -1, from a unit tetrahedron."""
    unit = torch.cat([torch.zeros(1, 3), torch.eye(3)])
    table = torch.full((16, 2, 3, 2), -1)
    for case in range(1, 15):
        positive = torch.tensor([bool(case >> corner & 1) for corner in range(4)])
        crossed = torch.tensor([edge for edge in _EDGES if positive[edge[0]] != positive[edge[1]]])
        rising = unit[positive].mean(0) - unit[~positive].mean(0)
        # Of four crossed edges in this order, the first and the last are opposite corners of the quadrilateral.
        for row, triangle in enumerate([[0, 1, 2]] if len(crossed) == 3 else [[0, 1, 3], [0, 2, 3]]):
            a, b, c = unit[crossed[triangle]].mean(1)
            facing = torch.linalg.cross(b - a, c - a) @ rising > 0
            table[case, row] = crossed[triangle if facing else triangle[::-1]]
    return table
