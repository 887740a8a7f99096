"""A regular tetrahedral grid, the graph of its vertices, and differentiable marching tetrahedra."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations, product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Graph:
    """neighbours: (nodes, degree). Edges run both ways, and a node stands in for the neighbours that it lacks."""

    neighbours: Tensor

    def mean(self, values: Tensor) -> Tensor:
        """(nodes, ...) values, each replaced by its neighbours' mean."""
        return _NeighbourMean.apply(values, self.neighbours)


class _NeighbourMean(torch.autograd.Function):
    """The operator is symmetric, so it is its own gradient, which is far cheaper than autograd's scatter."""

    @staticmethod
    def forward(context: Any, values: Tensor, neighbours: Tensor) -> Tensor:
        context.neighbours = neighbours
        total = functional.embedding_bag(neighbours, values.detach().flatten(1).contiguous(), mode="sum")
        return total.view(values.shape) / neighbours.shape[1]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _NeighbourMean.apply(gradients[0], context.neighbours), None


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


class TetGrid:
    """The cube from -1 to 1, each cell cut in six along its main diagonal.

    Vertices are numbered with x running fastest. `cells` counts along (z, y, x).
    """

    def __init__(self, cells: tuple[int, int, int], device: torch.device) -> None:
        self.shape = tuple(count + 1 for count in cells)
        z, y, x = torch.meshgrid(*(torch.linspace(-1, 1, n, device=device) for n in self.shape), indexing="ij")
        self.vertices = torch.stack([x, y, z], -1).reshape(-1, 3)
        self._cells = torch.tensor(cells[::-1], device=device)
        self._strides = torch.tensor([1, self.shape[2], self.shape[2] * self.shape[1]], device=device)
        self._corner_steps = torch.tensor(list(product((0, 1), repeat=3)), device=device)
        # A tetrahedron is a walk from a cell's first corner to its last, one axis at a time.
        walks = []
        for axes in permutations(range(3)):
            walk = functional.pad(self._strides[list(axes)].cumsum(0), (1, 0))
            walks.append(walk if torch.eye(3)[list(axes)].det() > 0 else walk[[0, 2, 1, 3]])
        self._cell_tets = torch.stack(walks)

    def graph(self, members: Tensor) -> Graph:
        """The grid's edges between these (nodes,) vertices, numbered in that order."""
        steps = torch.cat([self._corner_steps[1:], -self._corner_steps[1:]])
        places = members[:, None, None] // self._strides % (self._cells + 1) + steps
        on_grid = ((places >= 0) & (places <= self._cells)).all(-1)
        own = torch.arange(len(members), device=members.device)
        numbers = members.new_full((len(self.vertices),), -1).index_put((members,), own)
        neighbours = numbers[(places * self._strides).sum(-1) * on_grid]
        return Graph(torch.where(on_grid & (neighbours >= 0), neighbours, own[:, None]))

    def embed(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """For (points, 3) positions, the (points, 4) vertices of their tetrahedra and their barycentric weights."""
        position = (points + 1) / 2 * self._cells
        cell = position.floor().clamp(min=0).minimum(self._cells - 1)
        within, axes = (position - cell).sort(dim=1, descending=True)
        corners = (cell.long() * self._strides).sum(1, keepdim=True) + functional.pad(
            self._strides[axes].cumsum(1), (1, 0)
        )
        return corners, functional.pad(within, (1, 0), value=1) - functional.pad(within, (0, 1))

    def surface(self, sdf: Tensor, vertices: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The closed zero level of a (vertices,) field that is negative inside, as points and outward triangles.

        vertices: (vertices, 3), where the grid has been deformed.
        """
        interior = torch.zeros(self.shape, dtype=torch.bool, device=sdf.device)
        interior[1:-1, 1:-1, 1:-1] = True
        sdf = torch.where(interior.flatten(), sdf, sdf.clamp(min=1e-3))
        inside = (sdf <= 0).view(self.shape).byte()
        corners_inside = inside[1:] + inside[:-1]
        corners_inside = corners_inside[:, 1:] + corners_inside[:, :-1]
        corners_inside = corners_inside[:, :, 1:] + corners_inside[:, :, :-1]
        crossed = ((corners_inside % 8).nonzero().flip(1) * self._strides).sum(1)
        tets = (crossed[:, None, None] + self._cell_tets).flatten(0, 1)
        points, triangles = marching_tetrahedra(
            (self.vertices if vertices is None else vertices)[None], tets, sdf[None]
        )
        return points[0], triangles[0]


def interpolate(values: Tensor, corners: Tensor, weights: Tensor) -> Tensor:
    """(nodes, ...) values to (points, ...), by the (points, 4) corners and weights that `TetGrid.embed` gives."""
    blended = functional.embedding_bag(corners, values.flatten(1).contiguous(), mode="sum", per_sample_weights=weights)
    return blended.unflatten(1, values.shape[1:])
