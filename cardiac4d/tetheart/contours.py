"""Contours on a stack of slices, as signed distances in 3D, in view space."""

from dataclasses import dataclass

import torch
from torch import Tensor

from cardiac4d.model.contours import main_run
from cardiac4d.tetheart.networks.encoder import BORDERS, ENDOCARDIUM, EPICARDIUM, REACH
from cardiac4d.tetheart.view import sample_level_stack

# In view units: the wall is never thinner than about 3 mm, and closes over the apex with about 5 mm.
_THINNEST_WALL = 0.04
_APEX_WALL = 0.07


@dataclass(frozen=True)
class ContourStack:
    """Each border is a tube through its contours, cut off about half a slice beyond the first and the last.

    distances: (BORDERS, slices, size, size), in view units. Slices without a contour hold that of a neighbour.
    heights: (slices,), rising evenly. ends: (BORDERS, 2), the heights of each tube's base and apex.
    overhangs: (BORDERS,), how far each apex lies beyond the last contour; the tube narrows over that stretch.
    """

    distances: Tensor
    heights: Tensor
    ends: Tensor
    overhangs: Tensor

    @classmethod
    def through(cls, distances: Tensor, heights: Tensor) -> "ContourStack":
        """distances: (BORDERS, slices, size, size), in units of REACH."""
        pixels = (distances < 0).sum((2, 3))
        present = torch.from_numpy(main_run(pixels.cpu().numpy())).to(pixels.device)
        slices = torch.arange(len(heights), device=heights.device)
        gaps = (slices[:, None] - slices).abs() + len(slices) * ~present[:, None]
        nearest = gaps.argmin(2)  # (BORDERS, slices): the nearest slice that has a contour
        filled = distances[torch.arange(len(distances), device=heights.device)[:, None], nearest] * REACH
        step = heights[1] - heights[0]
        ends = heights[nearest[:, [0, -1]]] + step * heights.new_tensor([-0.5, 0.6])  # 0.6 makes up for the narrowing
        if ends[ENDOCARDIUM, 1] >= ends[EPICARDIUM, 1]:  # the last slice holds the wall over the apex too
            ends[ENDOCARDIUM, 1] -= 0.25 * step
        ends[EPICARDIUM, 1] = ends[EPICARDIUM, 1].maximum(ends[ENDOCARDIUM, 1] + _APEX_WALL)
        cavity = filled[ENDOCARDIUM].masked_fill(~present[ENDOCARDIUM, :, None, None], 1)
        filled[EPICARDIUM] = filled[EPICARDIUM].minimum(cavity - _THINNEST_WALL)
        overhangs = ends[:, 1] - heights[nearest[:, -1]]
        return cls(filled, heights, ends, overhangs)

    def border_at(self, border: int, points: Tensor, open_base: bool = False) -> Tensor:
        """(...): the signed distance from (..., 3) points to one border's tube, negative inside."""
        tube = sample_level_stack(self.distances[border, None], self.heights, points, "border")[0]
        base, apex = self.ends[border]
        overhang, past_apex = self.overhangs[border], points[..., 2] - apex
        along = (1 + past_apex / overhang).clamp(0, 1)
        distance = (tube + overhang * along * (0.3 + 0.5 * along)).maximum(past_apex)
        return distance if open_base else distance.maximum(base - points[..., 2])

    def distance_to(self, structure: int, points: Tensor) -> Tensor:
        """(points,): the signed distance from (points, 3) to the LV (0), the wall (1) or the RV (2)."""
        distance = self.border_at(structure, points)  # each structure lies within the border of its number
        if structure == EPICARDIUM:
            return distance.maximum(-self.border_at(ENDOCARDIUM, points, open_base=True))
        return distance

    def distances_at(self, points: Tensor) -> Tensor:
        """(STRUCTURES, points): signed distances at (points, 3), negative inside and at most REACH in size."""
        return torch.stack([self.distance_to(structure, points) for structure in range(BORDERS)]).clamp(-REACH, REACH)
