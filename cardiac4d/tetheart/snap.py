"""Snapping a surface onto the contours vertex by vertex, for the detail that a smooth pull leaves out."""

import torch
from torch import Tensor

from cardiac4d.geometry.surface import Surface
from cardiac4d.tetheart.contours import ContourStack

_ROUNDS = 2
_LONGEST_MOVE = 0.02  # view units a round: about 1.5 mm


def snap(structure: int, surface: Surface, points: Tensor, contours: list[ContourStack]) -> Tensor:
    """New (frames, vertices, 3) points for one of the structures, one frame for each of `contours`."""
    normals, neighbour_mean = surface.normals()[:, None], surface.neighbour_mean()
    for _ in range(_ROUNDS):
        outside = torch.stack([stack.distance_to(structure, at) for stack, at in zip(contours, points, strict=True)])
        moves = -outside.T.clamp(-_LONGEST_MOVE, _LONGEST_MOVE)[..., None] * normals
        points = points + neighbour_mean(neighbour_mean(moves)).transpose(0, 1)  # or small triangles would fold
    return points
