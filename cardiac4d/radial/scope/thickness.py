"""The thin wall's thickness through a beat, where boxes fix its outer border. For layers, see `consensus`."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_RELAXED, _CONTRACTED = 1 / 10, 1 / 8  # FeEcho4D's wall, over the ventricle's length
_TRUST = 0.25  # in the network's own thickness for the relaxed wall, beside FeEcho4D's
_FULL_BEAT = 0.8  # the smallest section over the largest, in a ventricle that contracts well


def thicken_in_systole(layers: Tensor, found: Tensor, cell: Tensor) -> None:
    """Move the inner borders until the wall thickens through the beat at least as much as FeEcho4D's does.

    Where the picture is vague the network draws a wall of middling thickness in every frame, and inside a fixed outer
    border that lowers the ejection fraction. So the relaxed wall is taken near to FeEcho4D's, and the contracted one
    gains on it as theirs does; by less in a weak beat, and by more if the network saw more.
    cell: the (2,) width and height of the layers' pixels, in any one unit.
    """
    frames = (found.float().mean(1) > 0.8).nonzero()[:, 0]
    if len(frames) < 2:
        return
    sections, shares = torch.stack([_sizes(layers[frame, found[frame]], cell) for frame in frames]).log().T
    if not shares.isfinite().all():
        return
    shrinkage = sections.max() - sections
    apart = shrinkage - shrinkage.mean()
    seen = apart @ shares / (apart @ apart).clamp(min=1e-6)
    relaxed = shares.mean() - seen * shrinkage.mean()
    least = math.log(_CONTRACTED / _RELAXED) / shrinkage.max().clamp(min=-math.log(_FULL_BEAT))
    wanted = _TRUST * relaxed + (1 - _TRUST) * math.log(_RELAXED) + torch.maximum(seen, least) * shrinkage
    for frame, growth in zip(frames, (wanted - shares).exp(), strict=True):
        _grow_inward(layers[frame], growth)


def _sizes(layers: Tensor, cell: Tensor) -> Tensor:
    """The mean area of (slices, 2, rows, columns) ventricles, and their walls' thickness over their length."""
    cavity, whole = (2 * layers - 0.5).clamp(0, 1).unbind(1)
    wall = (whole - cavity).relu()
    area = wall.sum() / len(wall) * cell.prod()
    border = (
        torch.hypot(*torch.gradient(wall, spacing=cell.flip(0).tolist(), dim=(1, 2))).sum() / len(wall) * cell.prod()
    )
    thickness = (border - (border**2 - 4 * math.pi * area).sqrt()) / math.pi  # of a band with round ends
    length = whole.amax(2).sum() / len(whole) * cell[1]
    return torch.stack([whole.sum() / len(whole), thickness / length])


def _grow_inward(layers: Tensor, growth: Tensor) -> None:
    """Make the wall of (slices, 2, rows, columns) layers this many times as thick."""
    blurred = functional.avg_pool2d(functional.avg_pool2d(layers, 5, 1, 2), 5, 1, 2)
    depth = blurred[:, 0] / blurred[:, 1].clamp(min=1e-3)
    inside = layers > 0.5
    # A band that grows inward gets shorter, so its area grows less than its thickness.
    wall_share = growth**0.8 * (1 - inside[:, 0].sum() / inside[:, 1].sum())
    level = depth[inside[:, 1]].kthvalue(1 + int(wall_share.clamp(0, 0.99) * inside[:, 1].sum())).values
    layers[:, 0] = torch.minimum(layers[:, 1], (0.5 + 2 * (depth - level)).clamp(0, 1))
