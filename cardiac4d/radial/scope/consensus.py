"""What neighbouring angles and frames agree on.

Layers are (frames, slices, 2, rows, columns): the chances of the cavity and of the whole ventricle, on one region of
the pictures, whose middle is the axis.
"""

import torch
from torch import Tensor

from cardiac4d.radial.scope.config import BOX_MARGIN
from cardiac4d.radial.scope.windows import grown

_SPREAD_SLICES, _PROMPTED_SPREAD_SLICES = 0.1, 0.022  # in half turns
_SPREAD_FRAMES = 0.02  # in beats
_ODD, _ASTRAY = 0.15, 0.03  # the disagreements, with its neighbours and on the axis, that halve a slice's weight


def agree(layers: Tensor, found: Tensor, prompted: Tensor) -> tuple[Tensor, Tensor]:
    """The layers averaged with their neighbours', among which the odd ones count for little; and how odd each is.

    found, prompted: (frames, slices). A slice with a prompt keeps more of its own shape.
    The half level of a mean of chances is the median of the contours, so a bad slice does not drag the others.
    """
    weights = found.float()
    others, support = _among_slices(layers, weights, torch.full_like(weights, _SPREAD_SLICES), with_self=False)
    oddness = torch.where(support > 0.05, 1 - overlap(layers, others), 0)
    del others
    astray = _astray_on_the_axis(layers, found) * ~prompted
    weights = weights * (1 / (1 + (oddness / _ODD) ** 4 + (astray / _ASTRAY) ** 4) + 1e-3)
    spreads = torch.where(prompted, _PROMPTED_SPREAD_SLICES, _SPREAD_SLICES)
    agreed = _among_slices(layers, weights, spreads, with_self=True)[0]
    if not prompted.any():
        frames = torch.arange(len(layers))
        near = _bell(frames[:, None] - frames, _SPREAD_FRAMES * len(layers))[:, :, None] * found
        agreed = torch.einsum("fgs,gschw->fschw", near / near.sum(1, keepdim=True).clamp(min=1e-9), agreed)
    return agreed * found[..., None, None, None], torch.maximum(oddness, astray)


def overlap(first: Tensor, second: Tensor) -> Tensor:
    """(...): soft Dice from 0 to 1 of (..., 2, rows, columns) layers, averaged over the two."""
    shared, *own = (torch.einsum("...hw,...hw", a, b) for a, b in ((first, second), (first, first), (second, second)))
    return (2 * shared / (own[0] + own[1]).clamp(min=1e-6)).mean(-1)


def _astray_on_the_axis(layers: Tensor, found: Tensor) -> Tensor:
    """(frames, slices). All slices of a frame hold the axis, so apex and valve must cross it at the same rows in each.

    This finds a whole sector that took a papillary muscle for the valve, which its own neighbours would bear out.
    """
    middle = layers.shape[4] // 2
    lines = layers[..., middle - 1 : middle + 1]
    typical = lines.masked_fill(~found[..., None, None, None], torch.nan).nanmedian(1, keepdim=True).values
    return 1 - overlap(lines, typical.nan_to_num().expand_as(lines))


def _among_slices(layers: Tensor, weights: Tensor, spreads: Tensor, with_self: bool) -> tuple[Tensor, Tensor]:
    """The weighted mean over nearby angles, and its (frames, slices) total weight. Past half a turn they mirror."""
    turns = torch.linspace(0, 1, layers.shape[1])
    apart = (turns[:, None] - turns).abs()
    direct, mirrored = (_bell(way, spreads[..., None]) * weights[:, None] for way in (apart, 1 - apart))
    if not with_self:
        direct.diagonal(dim1=1, dim2=2).zero_()
    support = (direct + mirrored).sum(2)
    mean = torch.empty_like(layers)
    for frame, stack in enumerate(layers):
        total = torch.tensordot(direct[frame], stack, 1) + torch.tensordot(mirrored[frame], stack, 1).flip(-1)
        mean[frame] = total / support[frame, :, None, None, None].clamp(min=1e-9)
    return mean, support


def _bell(distances: Tensor, spread: Tensor | float) -> Tensor:
    return (-0.5 * (distances / spread) ** 2).exp() * (distances.abs() < 3.5 * spread)


# Shortening as a share of the length: with no narrowing of the cavity, and for each share of its width that it loses.
_MOST = 0.13, 0.35
_USUAL = 0.05, 0.3
_APEX_TRAVEL = 0.03  # of the length
_RELAXED_RANK = 0.75  # among the frames by length; the very longest may have taken in some atrium


def lengthen_cut_frames(boxes: Tensor, layers: Tensor, found: Tensor) -> tuple[Tensor, Tensor]:
    """The (frames, slices, 4) boxes round the layers, at the usual length where a frame is too short; and which are."""
    tight = grown(boxes, 1 / (1 + 2 * BOX_MARGIN)).masked_fill(~found[..., None], torch.nan)
    widths = (layers[:, :, 0] > 0.5).sum(3).amax(2).float().masked_fill(~found, torch.nan)
    tops, bottoms = tight[..., 1], tight[..., 3]
    lengths = bottoms - tops
    typical = lengths.nanmedian(1).values
    relaxed = (typical == typical.nanquantile(_RELAXED_RANK, interpolation="higher")).byte().argmax()
    shortening, narrowing = (1 - (sizes / sizes[relaxed]).nanmedian(1).values for sizes in (lengths, widths))
    most, usual = ((fixed + rate * narrowing.clamp(min=0))[:, None] for fixed, rate in (_MOST, _USUAL))
    cut = (shortening[:, None] > most) & found & found[relaxed]

    tight[..., 1] = tops = torch.minimum(tops, tops[relaxed] + _APEX_TRAVEL * lengths[relaxed])
    tight[..., 3] = torch.maximum(bottoms, tops + (1 - usual) * lengths[relaxed])
    return torch.where(cut[..., None], grown(tight, 1 + 2 * BOX_MARGIN), boxes), cut
