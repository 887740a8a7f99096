"""Random changes of geometry and appearance. All draw on torch's global generator, which each step seeds."""

import math
from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

Item = TypeVar("Item")


def uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def chance(probability: float) -> bool:
    return uniform(0, 1) < probability


def pick(items: Sequence[Item]) -> Item:
    return items[int(torch.randint(len(items), ()))]


def rotation(axis: Tensor, degrees: float) -> Tensor:
    """(3, 3): a turn about a (3,) unit vector."""
    return torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3), axis.expand(3, 3)) * math.radians(degrees))


def jitter(degrees: float, zoom: float, shift: float) -> Tensor:
    """(4, 4): a turn about z, a zoom, a slight stretch and a shift, mirrored half the time."""
    scale = (uniform(-zoom, zoom) + (torch.rand(3) - 0.5) * torch.tensor([0.14, 0.14, 0.2])).exp()
    scale[1] *= pick([-1, 1])
    matrix = torch.eye(4)
    matrix[:3, :3] = rotation(torch.eye(3)[2], uniform(-degrees, degrees)) * scale
    matrix[:3, 3] = (torch.rand(3) * 2 - 1) * shift
    return matrix


def tilt(planes: Tensor, degrees: float) -> Tensor:
    """Tip (slices, 3, 3) planes about their centres by up to this angle, all in one random direction."""
    heading = uniform(0, 2 * math.pi)
    turn = rotation(torch.tensor([math.cos(heading), math.sin(heading), 0]), uniform(0, degrees))
    return torch.cat([planes[:, :1], planes[:, 1:] @ turn.T], 1)


def smooth_noise(count: int, knots: int, size: int) -> Tensor:
    """(count, size, size), of about unit spread."""
    return functional.interpolate(torch.randn(1, count, knots, knots), size, mode="bicubic", align_corners=True)[0]


def restyle(images: Tensor) -> Tensor:
    """Another scanner's look for (slices, size, size) images of 0 to 255, alike in all of them."""
    size = images.shape[-1]
    scanned = images > 0
    images = (images / 255).clamp(0, 1) ** math.exp(uniform(-0.5, 0.45))
    if chance(0.2):  # another sequence: tissues change contrast, and now and then their order
        steps = torch.rand(5) + 0.1 if chance(0.8) else torch.randn(5)
        curve = functional.pad(steps.cumsum(0), (1, 0))
        curve = (curve - curve.min()) / (curve.max() - curve.min())
        table = functional.interpolate(curve[None, None], 256, mode="linear", align_corners=True)[0, 0]
        images = table[(images * 255).long()]
    images = images * (smooth_noise(1, 3, size) * uniform(0, 0.3)).exp()
    full_size = not chance(0.25)
    if not full_size:
        coarse = [round(size * uniform(0.45, 0.9)) for _ in range(2)]
        images = functional.interpolate(images[None], coarse, mode="bilinear", antialias=True)[0]
    if chance(0.5):
        images = images + torch.randn_like(images) * images.std() * uniform(0, 0.45) ** 2
    if not full_size:
        images = functional.interpolate(images[None], size, mode="bilinear")[0]
    return (images.abs() + 1e-4) * scanned
