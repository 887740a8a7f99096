"""The thin wall's thickness through a beat. For layers, see `consensus`."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_RELAXED, _CONTRACTED = 1 / 10, 1 / 8  # FeEcho4D's wall, over the ventricle's length
_TRUST = 0.25  # in the network's own thickness for the relaxed wall, beside FeEcho4D's
# The smallest section over the largest, in a ventricle that contracts well. With no box the outer border follows the
# cavity, and so seems to move further.
_FULL_BOXED_BEAT, _FULL_BEAT = 0.8, 0.66


def thicken_in_systole(layers: Tensor, found: Tensor, cell: Tensor, boxed: bool) -> None:
    """Move the borders until the wall thickens through the beat at least as much as FeEcho4D's does.

    Where the picture is vague the network draws a wall of middling thickness in every frame, which lowers the
    ejection fraction. So the relaxed wall is taken near to FeEcho4D's, and the contracted one gains on it as theirs
    does; by less in a weak beat, and by more if the network saw more.
    cell: the (2,) width and height of the layers' pixels, in any one unit.
    boxed: boxes fix the outer border, so only the inner one moves. Otherwise the wall's middle stays.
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
    full_beat = _FULL_BOXED_BEAT if boxed else _FULL_BEAT
    least = math.log(_CONTRACTED / _RELAXED) / shrinkage.max().clamp(min=-math.log(full_beat))
    wanted = _TRUST * relaxed + (1 - _TRUST) * math.log(_RELAXED) + torch.maximum(seen, least) * shrinkage
    for frame, growth in zip(frames, (wanted - shares).exp(), strict=True):
        blurred = functional.avg_pool2d(functional.avg_pool2d(layers[frame], 5, 1, 2), 5, 1, 2)
        if boxed:
            _grow_inward(layers[frame], blurred, growth)
        else:
            _grow_inward(layers[frame], blurred, growth.sqrt())
            _grow_outward(layers[frame], blurred, growth.sqrt())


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


def _grow_inward(layers: Tensor, blurred: Tensor, growth: Tensor) -> None:
    """Make the wall of (slices, 2, rows, columns) layers this many times as thick."""
    depth = blurred[:, 0] / blurred[:, 1].clamp(min=1e-3)
    inside = layers > 0.5
    # A band that grows inward gets shorter, so its area grows less than its thickness.
    wall_share = growth**0.8 * (1 - inside[:, 0].sum() / inside[:, 1].sum())
    level = depth[inside[:, 1]].kthvalue(1 + int(wall_share.clamp(0, 0.99) * inside[:, 1].sum())).values
    layers[:, 0] = torch.minimum(layers[:, 1], (0.5 + 2 * (depth - level)).clamp(0, 1))


def _grow_outward(layers: Tensor, blurred: Tensor, growth: Tensor) -> None:
    """Likewise. The cavity's opening is part of the same border, and stays where it is."""
    cavity, whole = (layers > 0.5).sum((0, 2, 3))
    near = blurred[:, 1][blurred[:, 1] > 0.01]
    level = near.kthvalue(max(1, len(near) - int(whole + (growth - 1) * (whole - cavity)))).values
    opening = blurred[:, 0] > 0.5 * blurred[:, 1]
    layers[:, 1] = torch.where(opening, layers[:, 1], (0.5 + 2 * (blurred[:, 1] - level)).clamp(0, 1))
