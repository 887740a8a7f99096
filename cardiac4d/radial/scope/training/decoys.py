"""Images with no anatomy in them, from which the detector learns to say so."""

import math
import string

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from cardiac4d.inference.augment import chance, pick, smooth_noise, uniform
from cardiac4d.radial.scope.network import SIZE


def decoy() -> Tensor:
    """(SIZE, SIZE), from 0 to 1."""
    return pick([_noise, _speckle, _stripes, _collage, _collage, _collage, _text])().clamp(0, 1)


def _grain() -> Tensor:
    return smooth_noise(1, pick([2, 4, 6, 8, 12, 16, 24, 40, SIZE]), SIZE)[0]


def _noise() -> Tensor:
    return uniform(0, 0.7) + pick([0, 0.1, 0.25, 2]) * _grain()


def _speckle() -> Tensor:
    return uniform(0.1, 0.4) * _grain().abs()


def _stripes() -> Tensor:
    steps = torch.linspace(-1, 1, SIZE)
    x, y = steps + uniform(-1, 1), steps[:, None] + uniform(-1, 1)
    phase = pick([torch.hypot(x, y), uniform(-1, 1) * x + uniform(-1, 1) * y]) * math.exp(uniform(0, 3.5))
    return 0.5 + uniform(0.2, 2) * phase.sin() * (torch.sin(uniform(2, 20) * x) if chance(0.4) else 1)


def _collage() -> Tensor:
    """Shaded and textured things of every size that hide one another, as in a photograph or a drawing."""
    things = Image.new("L", (2 * SIZE, 2 * SIZE))
    pen = ImageDraw.Draw(things)
    for index in range(1, pick([2, 4, 10, 30, 60])):
        middle, reach = torch.rand(2) * 2 * SIZE, SIZE * (torch.rand(2) * 0.7 + 0.3) * uniform(0.25, 1) ** 2
        box = torch.cat([middle - reach, middle + reach]).tolist()
        if chance(0.35):
            pen.polygon((middle + reach * torch.randn(pick([3, 4, 6]), 2)).flatten().tolist(), index)
        else:
            pick([pen.ellipse, pen.ellipse, pen.rectangle])(box, index, 60 + index, pick([0, 0, 2, 8]))
    which = torch.from_numpy(np.array(things)).long()
    greys, shading, texture = torch.nn.functional.avg_pool2d(torch.rand(3, 120)[:, which], 2)
    return greys + uniform(0, 0.5) * (shading - 0.5) * _grain() + uniform(0, 0.2) * texture**2 * _grain()


def _text() -> Tensor:
    side = pick([24, 48, SIZE, 2 * SIZE])
    page = Image.new("L", (side, side))
    letters = string.ascii_letters + string.digits + 12 * " "
    lines = ("".join(letters[at] for at in torch.randint(len(letters), (side // 6,))) for _ in range(1 + side // 16))
    ImageDraw.Draw(page).text((uniform(-0.2, 0.4) * side, uniform(-0.2, 0.4) * side), "\n".join(lines), 255)
    ink = torch.from_numpy(np.array(page.resize((SIZE, SIZE)))) / 255
    return pick([ink, 1 - ink])
