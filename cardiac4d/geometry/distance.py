"""In-plane signed distances of masks, in torch."""

import torch
from torch import Tensor
from torch.nn import functional


def signed_distance(masks: Tensor, reach: int) -> Tensor:
    """Pixels from each pixel to its mask's edge, negative inside, exact up to `reach` and level past it.

    masks: (..., rows, columns), boolean. The edge lies midway between pixel centres.
    """
    return torch.where(masks, 0.5 - _distance_to(~masks, reach), _distance_to(masks, reach) - 0.5)


def _distance_to(masks: Tensor, reach: int) -> Tensor:
    far = reach * reach
    squared = (~masks).to(torch.int16) * far
    for _ in range(2):  # squared distance separates into one pass along each axis
        squared = squared.transpose(-1, -2)
        padded = functional.pad(squared, (0, 0, reach, reach), value=far).contiguous()
        squared = squared.contiguous()
        for shift in range(1 - reach, reach):
            torch.minimum(squared, padded.narrow(-2, reach + shift, squared.shape[-2]) + shift * shift, out=squared)
    return squared.float().sqrt()
