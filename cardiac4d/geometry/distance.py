"""In-plane signed distances of masks, in torch."""

import torch
from torch import Tensor
from torch.nn import functional


def signed_distance(masks: Tensor, reach: int) -> Tensor:
    """Pixels from each pixel to its mask's edge, negative inside, exact up to `reach` and level past it.

    masks: (..., rows, columns), boolean. The edge lies midway between pixel centres.
    """
    return (_squared_distance_to(masks, reach) + _squared_distance_to(~masks, reach)).float().sqrt_().sub_(0.5) * (
        1 - 2 * masks.to(torch.int8)
    )


def distance_to_zero_level(fields: Tensor, reach: int) -> Tensor:
    """As `signed_distance` of `fields < 0`, but with the edge placed between pixels where the field crosses zero."""
    distances = signed_distance(fields < 0, reach)
    edge = (distances.flatten().abs() < 0.95).nonzero()[:, 0]
    values, columns = fields.flatten(), fields.shape[-1]

    def slope(step: int) -> Tensor:
        return (values[(edge + step).clamp(max=len(values) - 1)] - values[(edge - step).clamp(min=0)]) / 2

    steepness = torch.hypot(slope(1), slope(columns)).clamp(min=1e-6)
    return distances.flatten().index_put_((edge,), (values[edge] / steepness).clamp(-1.4, 1.4)).view(fields.shape)


def _squared_distance_to(masks: Tensor, reach: int) -> Tensor:
    far = reach * reach
    squared = (~masks).to(torch.int16) * far
    for _ in range(2):  # squared distance separates into one pass along each axis
        squared = squared.transpose(-1, -2)
        padded = functional.pad(squared, (0, 0, reach, reach), value=far).contiguous()
        squared = squared.contiguous()
        for shift in range(1 - reach, reach):
            torch.minimum(squared, padded.narrow(-2, reach + shift, squared.shape[-2]) + shift * shift, out=squared)
    return squared
