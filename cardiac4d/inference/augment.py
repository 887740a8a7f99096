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


def smooth_noise(count: int, knots: int, size: int, device: torch.device | None = None) -> Tensor:
    """(count, size, size), of about unit spread."""
    identity = torch.eye(knots, device=device)[None, :, :, None]
    spread = functional.interpolate(identity, (size, 1), mode="bicubic", align_corners=True)[0, :, :, 0]
    return spread.T @ torch.randn(count, knots, knots, device=device) @ spread


class Draws:
    """Random values for a batch of slices, on its device. Slices of one stack get the same.

    stacks: (slices,), each slice's stack, numbered from 0.
    """

    def __init__(self, stacks: Tensor) -> None:
        self._stacks = stacks

    def uniform(self, low: float, high: float) -> Tensor:
        """(slices, 1, 1)."""
        return self._stacks.new_empty(len(self._stacks), 1, 1, dtype=torch.float32).uniform_(low, high)[self._stacks]

    def chance(self, probability: float) -> Tensor:
        """(slices, 1, 1): 1 with this probability, and else 0."""
        return (self.uniform(0, 1) < probability).float()

    def field(self, knots: int, size: int) -> Tensor:
        """(slices, size, size): smooth noise of about unit spread."""
        return smooth_noise(len(self._stacks), knots, size, self._stacks.device)[self._stacks]


def restyle(images: Tensor, draws: Draws) -> Tensor:
    """Another scanner's look for (frames, slices, size, size) images of 0 to 1. Zero means beyond the scan."""
    size, scanned = images.shape[-1], images > 0
    ceiling = 1 - draws.chance(0.2) * draws.uniform(0, 0.5)
    images = (images / ceiling).clamp(0, 1) ** draws.uniform(-0.55, 0.5).exp()
    bend = draws.chance(0.3)  # another sequence, in which the tissues have other contrasts
    for waves in (2, 3, 4):
        images = images + bend * draws.uniform(-0.7, 0.7) * (images * waves * math.pi).sin() / (waves * math.pi)
    images = images * (draws.field(3, size) * draws.uniform(0, 0.35)).exp()
    band = (-(draws.field(3, size) / draws.uniform(0.04, 0.15)).square()).exp()  # off resonance
    images = images * (1 - band * draws.chance(0.12) * draws.uniform(0.3, 0.9))
    images = images.lerp(images.roll(size // 7, -1), draws.chance(0.08) * draws.uniform(0, 0.25))  # a breath's ghost

    softness = draws.chance(0.45) * draws.uniform(-0.6, 2)  # below zero it sharpens
    soft = _blurred(images)
    images = images.lerp(soft, softness.clamp(max=1)).lerp(_blurred(_blurred(soft)), (softness - 1).clamp(min=0))
    noise = torch.randn_like(images)
    noise = noise.lerp(3 * _blurred(noise), draws.uniform(0, 1))
    return ((images + noise * draws.chance(0.5) * draws.uniform(0, 0.28).square()).abs() + 2e-3) * scanned


def _blurred(images: Tensor) -> Tensor:
    return functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
