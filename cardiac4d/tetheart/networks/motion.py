"""The deformation model: GCN and GRU steps that move the tetrahedra, and the meshes with them."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardiac4d.geometry.surface import Surface
from cardiac4d.geometry.tet_grid import Graph, TetGrid, interpolate
from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import BORDERS, REACH
from cardiac4d.tetheart.networks.layers import GCN, silent
from cardiac4d.tetheart.view import nearest_planes, sample_level_stack, sample_volumes

_SLICES_A_NODE = 2
_STEP_UNIT = 0.05  # view units


@dataclass(frozen=True)
class Cage:
    """The tetrahedra that hold the reference meshes. One cage moves all three, so they cannot drift apart.

    nodes: (nodes, 3). corners, weights: (vertices, 4), each mesh vertex's nodes and its barycentric weights.
    """

    surfaces: list[Surface]
    nodes: Tensor
    graph: Graph
    corners: Tensor
    weights: Tensor

    @classmethod
    def around(cls, surfaces: list[Surface], cells: tuple[int, int, int]) -> "Cage":
        points = torch.cat([surface.points for surface in surfaces])
        grid = TetGrid(cells, points.device)
        corners, weights = grid.embed(points)
        members, corners = corners.unique(return_inverse=True)
        return cls(surfaces, grid.vertices[members], grid.graph(members), corners, weights)

    def spread(self, displacement: Tensor) -> tuple[Tensor, ...]:
        """(nodes, frames, 3) displacements to each mesh's (frames, vertices, 3)."""
        moves = interpolate(displacement, self.corners, self.weights).transpose(0, 1)
        return moves.split([len(surface.points) for surface in self.surfaces], 1)

    def carry(self, displacement: Tensor) -> list[Tensor]:
        """(nodes, frames, 3) displacements to each mesh's (frames, vertices, 3) points."""
        return [surface.points + part for surface, part in zip(self.surfaces, self.spread(displacement), strict=True)]


@dataclass(frozen=True)
class Observation:
    """The feature volumes and contours of some frames that share their planes.

    volumes: (frames, width, z, y, x), from the 3D U-Net.
    distances: (frames, BORDERS, slices, size, size), from the segmentation branch, in units of REACH.
    planes: (slices, 3, 3).
    """

    volumes: Tensor
    distances: Tensor
    planes: Tensor

    @cached_property
    def contours(self) -> Tensor:
        """The distances at half the size, with three times the channels: then their gradients across, and down."""
        distances = functional.avg_pool3d(self.distances, (1, 2, 2))
        gradients = torch.gradient(distances, spacing=2 / distances.shape[-1] / REACH, dim=(-1, -2))
        return torch.cat([distances, *gradients], 1)

    def contour_stack(self, frame: int) -> ContourStack:
        """One frame's contours, where the planes are a level stack."""
        return ContourStack.through(self.distances[frame], self.planes[:, 0, 2])


@dataclass(frozen=True)
class Rest:
    """A cage in the reference frame, with what the networks saw there. It serves every other frame.

    distances: (BORDERS, slices, size, size), on level planes at these (slices,) heights.
    features: (nodes, 1, channels): each node's distances to the borders, their gradients, and the volume's features.
    """

    cage: Cage
    distances: Tensor
    heights: Tensor
    features: Tensor

    @classmethod
    def of(cls, cage: Cage, reference: Observation) -> "Rest":
        contours, heights = reference.contours[0], reference.planes[:, 0, 2]
        on_slices = sample_level_stack(contours, heights, cage.nodes, "border")
        features = torch.cat([on_slices, sample_volumes(reference.volumes, cage.nodes[None])[0]])
        return cls(cage, contours[:BORDERS], heights, features.T.contiguous()[:, None])


class MotionHead(nn.Module):
    """Beside the paper's two feature volumes, each step sees the contours on the slices nearest to each node."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.steps = config.motion_steps
        width, contour_features = config.graph_width, 3 * BORDERS
        slice_features = contour_features + 3 * BORDERS + 1
        inputs = 2 * config.volume_widths[0] + contour_features + _SLICES_A_NODE * slice_features + 3
        self.gcn = GCN(inputs, width, config.graph_layers)
        self.gru = nn.GRUCell(width + 3, width)
        self.mlp = nn.Sequential(nn.Linear(width + 3, width), nn.ReLU(), silent(nn.Linear(width, 3)))

    def forward(self, rest: Rest, observed: Observation) -> Tensor:
        """(nodes, frames, 3): the displacement of each node from the reference frame, in view space."""
        frames, cage = len(observed.volumes), rest.cage
        displacement = cage.nodes.new_zeros(len(cage.nodes), frames, 3)
        hidden = None
        for _ in range(self.steps):
            nodes = cage.nodes[:, None] + displacement.detach()
            slices, local = nearest_planes(observed.planes, nodes, _SLICES_A_NODE)
            seen = sample_planes(observed.contours, slices, local)
            centre, across, down = observed.planes[slices].unbind(-2)
            feet = centre + local[..., :1] * across + local[..., 1:2] * down
            before = sample_level_stack(rest.distances, rest.heights, feet, "border").movedim(0, -1)
            # A node should stay as far from each border as it was at rest.
            mismatch = seen[..., :BORDERS] - rest.features[:, :, None, :BORDERS]
            pull = seen[..., BORDERS:] * mismatch.repeat(1, 1, 1, 2) * 2
            on_slices = torch.cat([seen, before, pull, (local[..., 2:] / REACH).asinh()], -1)
            features = [
                rest.features.expand(-1, frames, -1),
                sample_volumes(observed.volumes, nodes.transpose(0, 1)).permute(2, 0, 1),
                on_slices.expand(-1, -1, _SLICES_A_NODE, -1).flatten(2),
                displacement.detach() / REACH,
            ]
            gathered = self.gcn(torch.cat(features, -1), cage.graph)
            hidden = self.gru(torch.cat([gathered, nodes], -1).flatten(0, 1), hidden)
            step = self.mlp(torch.cat([hidden.unflatten(0, nodes.shape[:2]), nodes], -1))
            displacement = displacement + step * _STEP_UNIT
        return displacement


def sample_planes(maps: Tensor, slices: Tensor, local: Tensor) -> Tensor:
    """(frames, channels, slices, size, size) maps at (nodes, frames, count) places, with the channels last.

    The slices are laid one under the other, which makes this a 2D interpolation.
    """
    count, size = maps.shape[2], maps.shape[-1]
    across, down = local[..., :2].clamp(1 / size - 1, 1 - 1 / size).unbind(-1)
    grid = torch.stack([across, (2 * slices + 1 + down) / count - 1], -1).transpose(0, 1)
    return functional.grid_sample(maps.flatten(2, 3), grid, align_corners=False).permute(2, 0, 3, 1)
