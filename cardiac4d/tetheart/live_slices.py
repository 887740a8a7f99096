"""Slices that arrive one frame at a time, at any place and angle, as the networks take them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.tetheart.slices import HEIGHT_LIMIT, without_aliasing
from cardiac4d.tetheart.view import plane_points, sample_stack, transform

STEEPEST_DEGREES = 45  # from the short axis; the networks were trained to 30


@dataclass(frozen=True)
class LiveSlice:
    """pixels: (rows, columns), of any numeric type. index_to_lps: (4, 4), from (column, row, 0, 1) to millimetres."""

    pixels: np.ndarray
    index_to_lps: np.ndarray


def picture_of(live: LiveSlice, view_to_lps: Tensor, size: int) -> tuple[Tensor, Tensor] | None:
    """A (size, size) picture around the heart's axis, and its (3, 3) plane; None where the slice cannot show both."""
    pixels = torch.from_numpy(live.pixels.astype(np.float32)).to(view_to_lps.device)
    index_to_lps = torch.tensor(live.index_to_lps).to(view_to_lps)
    index_to_lps[:3, 2] = functional.normalize(torch.linalg.cross(index_to_lps[:3, 0], index_to_lps[:3, 1]), dim=0)
    if not (pixels.sum() + index_to_lps.sum()).isfinite():
        return None
    plane = _plane(view_to_lps.inverse() @ index_to_lps)
    if plane is None:
        return None
    voxels, index_to_lps = without_aliasing((pixels - pixels.min())[None, None], index_to_lps, view_to_lps, size)
    indices = transform(index_to_lps.inverse() @ view_to_lps, plane_points(plane[None], size))
    indices[..., 2] = 0
    return sample_stack(voxels, indices)[0, 0], plane


def _plane(index_to_view: Tensor) -> Tensor | None:
    """The level plane, tipped by the least turn that lays it on the slice: how the scanner turns it does not matter."""
    normal = index_to_view[:3, 2] / index_to_view[:3, 2].norm() * index_to_view[2, 2].sign()
    if not normal[2] > math.cos(math.radians(STEEPEST_DEGREES)):
        return None
    height = normal @ index_to_view[:3, 3] / normal[2]
    if height.abs() > HEIGHT_LIMIT:
        return None
    axes = torch.eye(3).to(normal)
    sides = axes[:2] - normal[:2, None] * (normal + axes[2]) / (1 + normal[2])
    return torch.cat([axes[2:] * height, sides])
