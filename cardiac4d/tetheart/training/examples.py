"""A cached study seen through a random view, as the two stages of the paper draw it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from cardiac4d.geometry.surface import Surface
from cardiac4d.geometry.tet_grid import TetGrid
from cardiac4d.inference import augment
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import REACH
from cardiac4d.tetheart.training.cache import CachedStudy
from cardiac4d.tetheart.training.losses import class_shares
from cardiac4d.tetheart.view import level_planes, plane_points, sample_stack, slice_heights, transform

_LV_CENTRE = (0.2, 0)  # roughly, in view space


@dataclass(frozen=True)
class Truth:
    """One labelled frame.

    shares: (slices, CLASSES, size, size). sdf: (STRUCTURES, grid vertices). volumes: (STRUCTURES,), voxel sums.
    """

    shares: Tensor
    sdf: Tensor
    surfaces: list[Surface]
    volumes: Tensor


class Example:
    def __init__(self, study: CachedStudy, size: int, device: torch.device) -> None:
        self.study, self.size, self.device = study, size, device
        view_to_mm = study.view_to_mm @ augment.jitter(degrees=25, zoom=0.1, shift=0.08)
        self.half_width_mm = view_to_mm[:3, :2].norm(dim=0).mean()
        self.view_to_index = study.index_to_mm.inverse() @ view_to_mm
        heights = slice_heights(self.view_to_index, study.labels.shape[1])
        if len(heights) >= 9 and augment.chance(0.1):  # some exams leave wide gaps between slices
            heights = heights[augment.pick([0, 1]) :: 2]
        self.planes = level_planes(heights)
        self._warp = augment.smooth_noise(2, 4, size).movedim(0, -1) * augment.uniform(0, 0.035)
        # There are few patients, so each gets another lean, taper and depth of beat, or its systole would be learned.
        self._lean, self._taper = torch.randn(2) * 0.05, augment.uniform(-0.08, 0.08)
        self._zooms = (torch.randn(len(study.pictures)) * 0.025).exp()

    def pictures(self, frames: list[int], planes: Tensor) -> Tensor:
        """(frames, slices, size, size), all with one scanner's look."""
        stacks = self.study.pictures[:, None]
        pictures = torch.cat([sample_stack(stacks[frame].float(), self._indices(planes, frame)) for frame in frames])
        return augment.restyle(pictures.flatten(0, 1)).view(pictures.shape).to(self.device)

    def truth(self, frame: int, grid: TetGrid) -> Truth:
        indices = self._indices(self.planes, frame)
        distances_mm = sample_stack(self.study.distances_mm[frame].float(), indices, "border")
        distances = (distances_mm / (REACH * self.half_width_mm)).clamp(-1, 1).to(self.device)
        heights = self.planes[:, 0, 2].to(self.device)
        shares = class_shares(distances.transpose(0, 1), 2 / self.size / REACH)
        sdf = ContourStack.through(distances, heights).distances_at(grid.vertices)
        volumes = shares.sum((0, 2, 3))[1:].flip(0) * (2 / self.size) ** 2 * (heights[1] - heights[0])
        return Truth(shares, sdf, [Surface(*grid.surface(field)) for field in sdf], volumes)

    def _indices(self, planes: Tensor, frame: int) -> Tensor:
        points = plane_points(planes, self.size)
        heights, lv = points[..., 2:], points.new_tensor(_LV_CENTRE)
        swell = self._zooms[frame] * (1 + self._taper * heights)
        points[..., :2] = lv + (points[..., :2] - lv) * swell + self._lean * heights + self._warp
        indices = transform(self.view_to_index, points)
        indices[..., 2].clamp_(0, self.study.labels.shape[1] - 1)
        return indices
