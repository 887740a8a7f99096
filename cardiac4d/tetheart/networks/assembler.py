"""The attentive 2D-3D feature assembler (AFA): a volume of features from any number of slices at any angle."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.view import cell_centres, level_planes, nearest_planes, plane_points, sample_level_stack

_OFFSET_UNIT = 0.15  # view units: about one slice


class Neighbourhood(NamedTuple):
    """What each voxel attends to. It depends on the planes alone, so frames on the same planes share it.

    keys: (keys, voxels), indices into the slices' flattened feature maps.
    offsets: (3, keys, voxels): from each key to its voxel, across, down and above the key's plane.
    """

    keys: Tensor
    offsets: Tensor


class Assembler(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        width, heads = config.volume_widths[0], config.heads
        # The embedding is smooth, so it is learned at half the volume's resolution.
        self.position = nn.Parameter(torch.randn(1, width, *(n // 2 for n in config.volume_grid)) * 0.1)
        self.query = nn.Conv1d(width, heads * config.key_width, 1)
        self.key = nn.Conv1d(width, heads * config.key_width, 1)
        self.value = nn.Conv1d(width, width, 1)
        # Each head starts out looking to its own side of the voxel, and prefers what is near.
        sides = functional.pad(torch.linspace(-2, 2, heads)[:, None], (2, 0))
        self.relative_position = nn.Parameter(torch.cat([sides, torch.tensor([-6.0, -6, -3]).expand(heads, 3)], 1))
        self.merge = nn.Conv1d(2 * width + 3 * heads, width, 1)

    def voxels(self) -> Tensor:
        """(voxels, 3): the volume's cell centres in view space."""
        depth, size, _ = self.config.volume_grid
        return plane_points(level_planes(cell_centres(depth, self.position)), size).reshape(-1, 3)

    def queries(self, features: Tensor, heights: Tensor) -> Tensor:
        """(width, voxels), from the reference stack's (slices, width, size, size) features."""
        position = functional.interpolate(self.position, self.config.volume_grid, mode="trilinear")[0].flatten(1)
        terms = {
            "image-query": sample_level_stack(features.transpose(0, 1), heights, self.voxels()),
            "position": position,
        }
        return sum(
            (term for part, term in terms.items() if part not in self.config.without), torch.zeros_like(position)
        )

    def neighbourhood(self, planes: Tensor, size: int) -> Neighbourhood:
        """The nearest positions, on feature maps `size` wide, of the nearest planes."""
        slices, local = nearest_planes(planes, self.voxels(), self.config.nearest_slices)
        slices, local = slices.T, local.permute(2, 1, 0).contiguous()  # (3, slices, voxels)
        window = torch.arange(self.config.nearest_window, device=planes.device) - self.config.nearest_window // 2
        steps = torch.cartesian_prod(window, window).T[:, :, None, None]
        cells = (((local[:2, None] + 1) / 2 * size).floor().long() + steps).clamp(0, size - 1)
        in_plane = local[:2, None] - ((cells * 2 + 1) / size - 1)
        above = (local[2:, None] / _OFFSET_UNIT).asinh()  # a lone slice may be far away
        offsets = torch.cat([(in_plane / _OFFSET_UNIT).clamp(-2, 2), above.expand_as(in_plane[:1])])
        keys = (slices * size + cells[1]) * size + cells[0]
        return Neighbourhood(keys.flatten(0, 1).contiguous(), offsets.flatten(1, 2).contiguous())

    def forward(self, queries: Tensor, features: Tensor, neighbourhood: Neighbourhood) -> Tensor:
        """(frames, slices, width, size, size) features to (frames, width, z, y, x).

        This is self-attention when the features are those that the queries came from, and cross-attention otherwise.
        """
        keys, offsets = neighbourhood
        frames, heads = len(features), self.config.heads
        table = features.transpose(1, 2).flatten(2)

        def pick(projected: Tensor, key: Tensor) -> Tensor:
            """(frames, heads, channels, voxels). One key at a time keeps the temporaries within the cache."""
            return projected.gather(2, key.expand(*projected.shape[:2], -1)).unflatten(1, (heads, -1))

        query = self.query(queries).unflatten(0, (heads, -1)) / self.config.key_width**0.5
        key_table, value_table = self.key(table), self.value(table)
        scores = torch.stack([(pick(key_table, key) * query).sum(2) for key in keys], 2)
        bias = torch.tensordot(self.relative_position, torch.cat([offsets, offsets.square()]), 1)
        values = whence = scores.new_zeros(())
        attention = (scores + bias).softmax(2)[:, :, None]
        for weight, key, offset in zip(attention.unbind(3), keys, offsets.unbind(1), strict=True):
            values = values.addcmul(weight, pick(value_table, key))
            whence = whence.addcmul(weight, offset)
        merged = self.merge(torch.cat([queries.expand(frames, -1, -1), values.flatten(1, 2), whence.flatten(1, 2)], 1))
        return merged.unflatten(2, self.config.volume_grid)
