"""The segmenter: a 2D U-Net whose coarse levels also see the neighbouring slices and the opposite phase of the beat.

One slice alone often cannot tell a ventricle from an atrium, or an apex from fat.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardiac4d.tetheart.networks.encoder import CLASSES, SliceEncoder
from cardiac4d.tetheart.networks.layers import UNet, convolution
from cardiac4d.tetheart.view import standardise


class StackSegmenter(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = convolution(2, 1, widths[0], kernel=6, stride=2)
        self.unet = UNet(2, widths)
        self.head = nn.Conv2d(widths[0], CLASSES * 4, 3, padding=1)
        levels = {f"down{n}": n for n in range(2, len(widths))} | {f"up{n}": n for n in range(1, len(widths) - 1)}
        self.context = nn.ModuleDict(
            {name: convolution(2, 3 * widths[level], widths[level], kernel=1) for name, level in levels.items()}
        )

    def start_from(self, encoder: SliceEncoder) -> None:
        """Take a trained encoder's weights, with a context that at first adds little."""
        scores = {name: weights[: CLASSES * 4] for name, weights in encoder.head.state_dict(prefix="head.").items()}
        self.load_state_dict(encoder.state_dict() | scores, strict=False)
        for layer in self.context.modules():
            if isinstance(layer, nn.BatchNorm2d):
                nn.init.constant_(layer.weight, 0.05)

    def forward(self, images: Tensor, joined: Tensor | None = None) -> Tensor:
        """(frames, slices, size, size) intensities to (frames, slices, CLASSES, size, size) scores.

        The frames are one alone, or two that lie about half a beat apart. The slices run from base to apex.
        joined: (slices,), false where a slice begins a stack, when several are laid end to end.
        """
        frames, slices = images.shape[:2]
        joined = torch.arange(slices, device=images.device) > 0 if joined is None else joined
        follows = joined[:, None, None, None]

        def add_context(stage: str, features: Tensor) -> Tensor:
            if stage not in self.context:
                return features
            own = features.permute(0, 2, 3, 1).unflatten(0, (frames, slices))
            around = torch.cat([own.roll(1, 1) * follows, (own * follows).roll(-1, 1), own.roll(1, 0)], -1)
            return features + self.context[stage](around.flatten(0, 1).permute(0, 3, 1, 2))

        stem = self.stem(standardise(images).flatten(0, 1)[:, None]).relu_()
        finest = self.unet(stem.contiguous(memory_format=torch.channels_last), add_context)[0]
        return functional.pixel_shuffle(self.head(finest), 2).float().contiguous().unflatten(0, (frames, slices))

    def probabilities(self, images: Tensor) -> Tensor:
        """As `forward`, averaged over the images and their mirror images, which steadies doubtful slices."""
        return (self(images).softmax(2) + self(images.flip(2)).flip(3).softmax(2)) / 2
