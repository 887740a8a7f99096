"""Slices that arrive one frame at a time, at any place and angle, as the networks take them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.tetheart.slices import HEIGHT_LIMIT, Slab
from cardiac4d.tetheart.view import tipped_plane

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
    return Slab((pixels - pixels.min())[None, None], index_to_lps).cut(view_to_lps, plane[None], size)[0, 0], plane


def _plane(index_to_view: Tensor) -> Tensor | None:
    """It depends on where the slice lies, and not on how the scanner turns or flips its pixels."""
    normal = index_to_view[:3, 2] / index_to_view[:3, 2].norm() * index_to_view[2, 2].sign()
    if not normal[2] > math.cos(math.radians(STEEPEST_DEGREES)):
        return None
    height = normal @ index_to_view[:3, 3] / normal[2]
    if height.abs() > HEIGHT_LIMIT:
        return None
    return tipped_plane(height, normal)
