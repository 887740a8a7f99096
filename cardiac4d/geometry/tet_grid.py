"""A regular tetrahedral grid on the cube from -1 to 1, each cell cut in six along its main diagonal."""

from itertools import permutations, product

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.geometry.graph import Graph
from cardiac4d.geometry.tetrahedra import marching_tetrahedra


class TetGrid:
    """Vertices are numbered with x running fastest. `cells` counts along (z, y, x)."""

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
