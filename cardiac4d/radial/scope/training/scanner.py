"""What an ultrasound scanner does to an image, drawn afresh for each: blur, speckle, shadows, haze and edges."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def scanned(images: Tensor, speckle: Tensor, harshness: Tensor, zoom: float = 1) -> Tensor:
    """(images, rows, columns) from 0 to 1, under a beam from any direction.

    speckle, harshness: (images,), from 0 to 1: how much speckle to add, and how much of all else.
    zoom: the ventricle's usual length in these images, over its length in SCOPE-Net's windows.
    """
    count, rows, columns = images.shape
    speckle, harshness = speckle[:, None, None], harshness[:, None, None]

    def draw(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, 1)

    def sometimes(probability: float) -> Tensor:
        return (draw(0, 1) < probability * harshness).float()

    def field(knots: int) -> Tensor:
        coarse = torch.randn(1, count, knots, knots)
        return functional.interpolate(coarse, (rows, columns), mode="bilinear", align_corners=True)[0]

    y, x = torch.linspace(-1, 1, rows)[:, None], torch.linspace(-1, 1, columns)
    heading = torch.where(draw(0, 1) < 0.4, draw(-0.5, 0.5), draw(-math.pi, math.pi))
    cos, sin = heading.cos(), heading.sin()
    along, across = y * cos + x * sin, x * cos - y * sin
    down, right = torch.fft.fftfreq(rows)[:, None], torch.fft.rfftfreq(columns)
    axial = draw(0.3, 1.1) * zoom * rows / 96
    lateral = axial * draw(1, 3.2)
    spread = -2 * math.pi**2 * ((axial * (down * cos + right * sin)) ** 2 + (lateral * (right * cos - down * sin)) ** 2)

    def blurred(fields: Tensor, amount: Tensor | float) -> Tensor:
        return torch.fft.irfft2(torch.fft.rfft2(fields) * (spread * amount).clamp(min=-20).exp(), (rows, columns))

    lit = images > 0.004
    coarse, fine = field(round(11 / zoom)), field(round(26 / zoom))
    glints = draw(0, 0.65) * (fine + 0.6 * coarse - 1).relu()
    images = images * (speckle * (draw(0, 0.22) * coarse + draw(0, 0.26) * fine + sometimes(0.6) * glints)).exp()
    images = blurred(images, harshness * (draw(0.1, 1.2) + sometimes(0.2) * draw(0, 1.5)))
    for _ in range(2):
        shadow = torch.sigmoid((draw(0.04, 0.3) * zoom - (across - draw(-1, 1)).abs()) * draw(10, 40) / zoom)
        images = images * (1 - sometimes(0.35) * draw(0.3, 0.9) * shadow * torch.sigmoid(6 * (along - draw(-2, 0))))
    haze = sometimes(0.4) * draw(0.1, 0.8) * torch.sigmoid(1.5 * field(4) - draw(0, 3) * along)
    images = torch.lerp(images, draw(0.25, 0.55).expand_as(images), haze)
    images = images * (draw(0, 0.3) * (0.3 + 0.7 * harshness) * field(4)).exp()

    echo = blurred(torch.randn(2, count, rows, columns), 1 + sometimes(0.35) * draw(0, 3)).square().sum(0)
    grain = (echo / echo.mean((1, 2), keepdim=True) + draw(0.05, 0.5)).log()
    grain = (grain - grain.mean((1, 2), keepdim=True)) / grain.std((1, 2), keepdim=True)
    images = images + speckle * draw(0.12, 0.37) ** 2 * grain * (images * 1.8 + draw(0, 0.3)).clamp(max=1)
    images = (images - sometimes(0.4) * draw(0, 0.15)) * (draw(-0.3, 0.45) * harshness).exp()
    images = images.clamp(1e-4, 1) ** (draw(-0.4, 0.55) * (0.5 + 0.5 * harshness)).exp()

    for _ in range(2):  # where the scanned volume ends
        edge = draw(-math.pi, math.pi)
        lit = lit & (sometimes(0.3) * (x * edge.cos() + y * edge.sin()) < draw(0.65, 1.2))
    depth = along + draw(0.95, 1.6)  # from the tip of a sector
    sector = (across.abs() < draw(0.65, 1.2) * depth) & (torch.hypot(across, depth) - depth + along < draw(0.75, 1.4))
    return images * (lit & (sector | (sometimes(0.2) == 0)))
