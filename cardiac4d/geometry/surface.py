"""Triangle surfaces in torch, differentiable in their points."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Surface(NamedTuple):
    """points: (vertices, 3). triangles: (triangles, 3), facing outwards."""

    points: Tensor
    triangles: Tensor

    def corners(self) -> tuple[Tensor, ...]:
        return tuple(self.points.index_select(0, corner) for corner in self.triangles.unbind(1))

    def area_vectors(self) -> Tensor:
        """(triangles, 3): each triangle's normal, as long as its area."""
        a, b, c = self.corners()
        return torch.linalg.cross(b - a, c - a) / 2

    def vertex_areas(self) -> Tensor:
        """(vertices, 3): each vertex's share of the area vectors, which is also the volume's gradient."""
        shares = (self.area_vectors() / 3).T.contiguous()
        total = shares.new_zeros(3, len(self.points))
        for corner in self.triangles.unbind(1):
            total = total.scatter_add(1, corner.expand(3, -1), shares)
        return total.T.contiguous()

    def volume(self) -> Tensor:
        return (self.area_vectors() * self.points[self.triangles[:, 0]]).sum() / 3

    def holes(self) -> int:
        """The genus of a closed surface in one piece, from Euler's formula."""
        return 1 - (len(self.points) - len(self.triangles) // 2) // 2

    def neighbour_mean(self) -> Callable[[Tensor], Tensor]:
        """What replaces each of (vertices, ...) values on a closed surface by the mean of its neighbours'."""
        starts, order = self.triangles.flatten().sort(stable=True)
        ends = self.triangles.roll(1, 1).flatten()[order]
        offsets = torch.searchsorted(starts, torch.arange(len(self.points), device=starts.device))
        return lambda values: functional.embedding_bag(ends, values.flatten(1).contiguous(), offsets).view(values.shape)

    def normals(self) -> Tensor:
        return functional.normalize(self.vertex_areas(), dim=1)
