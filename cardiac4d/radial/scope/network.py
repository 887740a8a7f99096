"""SCOPE-Net: a residual U-Net whose bottleneck attends across a frame's slices and is gated by a prompt."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardiac4d.radial.scope.config import Config

CLASSES = 3  # background, cavity, wall
_PROMPT_WIDTH = 32


class Residual(nn.Module):
    """ResNet's basic block, with its names, so that the detector can load pretrained ones."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if (inputs, stride) != (outputs, 1):
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


class RadialAttention(nn.Module):
    """At each place, a slice attends to its stack mirrored across the width, and to the stack as it is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        nn.init.zeros_(self.out.weight)

    def forward(self, features: Tensor, stacks: Tensor) -> Tensor:
        """features: (pictures, channels, rows, columns). stacks: (pictures,), equal for the slices of one frame."""
        query, key, value = self.project(features.permute(2, 3, 0, 1)).chunk(3, -1)
        key, value = (torch.cat([part.flip(1), part], 2) for part in (key, value))
        weights = query @ key.transpose(2, 3) / math.sqrt(key.shape[-1])
        weights = weights.masked_fill(stacks[:, None] != stacks.repeat(2), -math.inf).softmax(-1)
        return features + self.out(weights @ value).permute(2, 3, 0, 1)


class PromptGate(nn.Module):
    """Fourier positions and a learnt token for each kind of prompt, inside the prompt, scale the features."""

    frequencies: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.randn(2, _PROMPT_WIDTH // 2))
        self.tokens = nn.Conv2d(2, _PROMPT_WIDTH, 1, bias=False)
        self.refine = nn.Sequential(
            nn.Conv2d(_PROMPT_WIDTH, _PROMPT_WIDTH, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(_PROMPT_WIDTH, width, 3, padding=1),
        )

    def forward(self, features: Tensor, prompts: Tensor) -> Tensor:
        rows, columns = features.shape[2:]
        prompts = functional.adaptive_avg_pool2d(prompts, (rows, columns))
        down, across = (torch.arange(count, device=features.device) / count for count in (rows, columns))
        phase = 2 * math.pi * (across[:, None] * self.frequencies[0] + down[:, None, None] * self.frequencies[1])
        positions = torch.cat([phase.sin(), phase.cos()], -1).permute(2, 0, 1)
        return features * (1 + self.refine(positions * prompts.amax(1, keepdim=True) + self.tokens(prompts)))


class ScopeNet(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        widths, stride = config.widths, config.stride
        self.stem = nn.Sequential(
            nn.Conv2d(5, widths[0], stride + 2, stride, 1, bias=False), nn.BatchNorm2d(widths[0]), nn.ReLU()
        )
        self.encoder = nn.ModuleList(
            [Residual(widths[0], widths[0]), *(Residual(fine, coarse, 2) for fine, coarse in pairwise(widths))]
        )
        self.attention = None if "attention" in config.without else RadialAttention(widths[-1])
        self.gate = None if "prompts" in config.without else PromptGate(widths[-1])
        self.middle = Residual(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.decoder = nn.ModuleList(Residual(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], CLASSES * stride**2, 1)

    def forward(self, pictures: Tensor, prompts: Tensor, traits: Tensor, stacks: Tensor) -> tuple[Tensor, Tensor]:
        """The (pictures, CLASSES, rows, columns) logits, and the encoder's features.

        pictures: (pictures, 1, rows, columns), from 0 to 1. prompts: the same with 2 channels, a box and a scribble.
        traits: (pictures, 2): the wall's index in WALLS, and the log of the window's width over its height.
        stacks: see `RadialAttention`.
        """
        planes = traits[:, :, None, None].expand(-1, -1, *pictures.shape[2:])
        if "prompts" in self.config.without:
            prompts = torch.zeros_like(prompts)
        features = torch.cat([standardised(pictures), prompts, planes], 1)
        features = self.stem(features.contiguous(memory_format=torch.channels_last))
        skips = []
        for block in self.encoder:
            skips.append(features := block(features))
        if self.attention:
            features = self.attention(features, stacks)
        features = self.middle(self.gate(features, prompts) if self.gate else features)
        for level in reversed(range(len(self.decoder))):
            features = functional.interpolate(self.narrow[level](features), scale_factor=2)
            features = self.decoder[level](features + skips[level])
        return functional.pixel_shuffle(self.head(features).float(), self.config.stride), skips[-1]


def standardised(pictures: Tensor) -> Tensor:
    spread, mean = torch.std_mean(pictures, (1, 2, 3), keepdim=True)
    return (pictures - mean) / (spread + 0.01)
