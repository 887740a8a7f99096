"""Contours on a stack of slices, as signed distances in 3D, in view space."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.tetheart.networks.encoder import BORDERS, ENDOCARDIUM, EPICARDIUM, REACH
from cardiac4d.tetheart.view import sample_level_stack

# In view units: the wall is never thinner than about 3 mm, and closes over the apex with about 5 mm.
_THINNEST_WALL = 0.04
_APEX_WALL = 0.07
_LEAST_PIXELS = 4


@dataclass(frozen=True)
class ContourStack:
    """Each border is a tube through its contours, cut off about half a slice beyond the first and the last.

    distances: (BORDERS, slices, size, size), in view units. Slices without a contour hold that of a neighbour.
    heights: (slices,), rising evenly. ends: (BORDERS, 2), the heights of each tube's base and apex.
    overhangs: (BORDERS,), how far each apex lies beyond the last contour; the tube narrows over that stretch.
    volumes: (BORDERS,), the contours' areas summed over the slices, as the clinic measures them.
    left_out: (BORDERS,), the largest contour that lay apart from the tube, as a share of the largest of all.
    """

    distances: Tensor
    heights: Tensor
    ends: Tensor
    overhangs: Tensor
    volumes: Tensor
    left_out: Tensor

    @classmethod
    def through(cls, distances: Tensor, heights: Tensor) -> "ContourStack":
        """distances: (BORDERS, slices, size, size), in units of REACH."""
        pixels = (distances < 0).sum((2, 3))
        present = _main_run(pixels)
        left_out = (pixels * ~present).amax(1) / pixels.amax(1).clamp(min=1)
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
        pixel = 2 / distances.shape[-1]
        areas = (0.5 - filled / pixel).clamp_(0, 1).sum((2, 3)) * pixel**2
        spanned = (slices >= nearest[:, :1]) & (slices <= nearest[:, -1:]) & present.any(1, keepdim=True)
        overhangs = ends[:, 1] - heights[nearest[:, -1]]
        return cls(filled, heights, ends, overhangs, (areas * spanned).sum(1) * step, left_out)

    def where(self, own: Tensor, other: "ContourStack") -> "ContourStack":
        """Each border from this stack where its flag in (BORDERS,) `own` is set, and else from the other."""

        def chosen(name: str) -> Tensor:
            ours = getattr(self, name)
            return torch.where(own.view(-1, *[1] * (ours.ndim - 1)), ours, getattr(other, name))

        return ContourStack(
            chosen("distances"), self.heights, *map(chosen, ("ends", "overhangs", "volumes", "left_out"))
        )

    def bounds(self, border: int) -> Tensor:
        """(2, 3): the lowest and the highest corner of the box round one border."""
        inside = (self.distances[border] < 0).any(0).nonzero().flip(1)
        corners = torch.stack([inside.amin(0), inside.amax(0) + 1]) * 2 / self.distances.shape[-1] - 1
        return torch.cat([corners, self.ends[border, :, None]], 1)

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


def _main_run(areas: Tensor) -> Tensor:
    """Which of (BORDERS, slices) contours belong to the ventricle, from their areas in pixels.

    An empty slice is bridged only for the sake of substantial contours beyond it, so a stray blob is left out.
    Towards the base one full slice is not enough, since an atrium lies beyond the valve's slice.
    """
    present, slices = areas >= _LEAST_PIXELS, torch.arange(areas.shape[1], device=areas.device)
    largest = areas.amax(1, keepdim=True)
    gap_costs = torch.where(slices < len(slices) // 2, largest + 1, largest // 2)
    totals = functional.pad(torch.where(present, areas, -gap_costs).cumsum(1), (1, 0))
    best = (totals[:, None, :] - totals[:, :, None]).triu().flatten(1).argmax(1, keepdim=True)
    return present & (slices >= best // totals.shape[1]) & (slices < best % totals.shape[1])
