"""A residual U-Net in two or three dimensions."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(dimensions: int, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Slices come in batches and get batch normalisation; volumes come one at a time and get none."""
    padding = (kernel - stride + 1) // 2
    if dimensions == 3:
        return nn.Sequential(nn.Conv3d(inputs, outputs, kernel, stride, padding))
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, dimensions: int, width: int, convolutions: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(convolution(dimensions, width, width) for _ in range(convolutions))

    def forward(self, features: Tensor) -> Tensor:
        change = self.layers[0](features)
        for layer in list(self.layers)[1:]:
            change = layer(change.relu_())
        return (features + change).relu_()


class UNet(nn.Module):
    """Each level halves the size. Input and output have the first level's width."""

    def __init__(self, dimensions: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.reduce = nn.ModuleList(convolution(dimensions, a, b, kernel=2, stride=2) for a, b in pairwise(widths))
        self.narrow = nn.ModuleList(convolution(dimensions, b, a, kernel=1) for a, b in pairwise(widths))
        depths = [1] + [2] * (len(widths) - 1)  # the finest level costs the most
        self.down = nn.ModuleList(Residual(dimensions, w, depth) for w, depth in zip(widths, depths, strict=True))
        self.up = nn.ModuleList(Residual(dimensions, width, 1) for width in widths[:-1])

    def forward(self, features: Tensor) -> list[Tensor]:
        """The upward stream's (batch, width, ...) features at each level, the finest first."""
        levels = [self.down[0](features)]
        for level, reduce in enumerate(self.reduce, start=1):
            levels.append(self.down[level](reduce(levels[-1]).relu_()))
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[level](levels[level + 1]), levels[level].shape[2:])
            levels[level] = self.up[level](levels[level] + coarse)
        return levels


def fold_normalisation(network: nn.Module) -> None:
    """For inference only: merge each batch normalisation into its convolution, and lay the kernels out for speed."""
    for layer in network.modules():
        if isinstance(layer, nn.Sequential) and isinstance(layer[-1], nn.BatchNorm2d):
            layer[0] = nn.utils.fuse_conv_bn_eval(layer[0], layer.pop(1))  # type: ignore[type-var, arg-type]
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
