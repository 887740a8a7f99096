"""The ventricle's length through a beat. For layers, see `consensus`.

Bright echoes in the cavity can pass for the valve or the apex, on every slice of a frame alike. Only the other frames
can show that, because a ventricle shortens about in step with its narrowing, and towards an apex that hardly moves.
"""

import torch
from torch import Tensor

from cardiac4d.radial.scope.config import BOX_MARGIN
from cardiac4d.radial.scope.windows import grown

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
