"""TetHeart's networks put together. Shape and motion share the path from slices to a volume of features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.networks.assembler import Assembler, Neighbourhood
from cardiac4d.tetheart.networks.encoder import BORDERS, CLASSES, SliceEncoder, contour_distances
from cardiac4d.tetheart.networks.layers import UNet, silent
from cardiac4d.tetheart.networks.motion import MotionHead, Observation
from cardiac4d.tetheart.networks.segmenter import StackSegmenter
from cardiac4d.tetheart.networks.shape import ShapeHead
from cardiac4d.tetheart.view import plane_points, sample_volumes


class Encoded(NamedTuple):
    """scores: (frames, slices, CLASSES, size, size). features: (frames, slices, width, coarser, coarser)."""

    scores: Tensor
    features: Tensor
    planes: Tensor


class Encoding(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        width = config.volume_widths[0]
        self.encoder = SliceEncoder(config.encoder_widths, CLASSES + BORDERS)
        self.condense = nn.Conv2d(config.encoder_widths[config.feature_level] + BORDERS, width, 1)
        self.assembler = Assembler(config)
        self.unet = UNet(3, config.volume_widths)
        self.segmentation = nn.Sequential(
            nn.Conv2d(2 * width, width, 1), nn.ReLU(), silent(nn.Conv2d(width, CLASSES, 1))
        )

    def encode(self, images: Tensor, planes: Tensor, mirror_too: bool = False) -> Encoded:
        """images: (frames, slices, size, size), on these (slices, 3, 3) planes.

        mirror_too: average the scores with those of the mirrored images, which steadies doubtful slices.
        """
        maps, levels = self.encoder(images.flatten(0, 1))
        if mirror_too:
            maps = (maps + self.encoder(images.flatten(0, 1).flip(1))[0].flip(2)) / 2
        level = levels[self.config.feature_level]
        distances = functional.avg_pool2d(maps[:, CLASSES:], maps.shape[-1] // level.shape[-1])
        features = self.condense(torch.cat([level, distances], 1)).float()
        scores = maps[:, :CLASSES].unflatten(0, images.shape[:2])
        return Encoded(scores, features.unflatten(0, images.shape[:2]), planes)

    def queries(self, reference: Encoded) -> Tensor:
        return self.assembler.queries(reference.features[0], reference.planes[:, 0, 2])

    def neighbourhood(self, slices: Encoded) -> Neighbourhood:
        return self.assembler.neighbourhood(slices.planes, slices.features.shape[-1])

    def volumes(self, assembled: Tensor) -> Tensor:
        """(frames, width, z, y, x): the assembler's volumes through the 3D U-Net."""
        return self.unet(assembled.contiguous(memory_format=torch.channels_last_3d))[0].float()

    def segment(self, slices: Encoded, volumes: Tensor) -> tuple[Tensor, Observation]:
        """The auxiliary branch corrects each slice's class scores from the volume around it."""
        frames, count, _, size, _ = slices.features.shape
        points = plane_points(slices.planes, size).reshape(1, -1, 3).expand(frames, -1, -1)
        context = sample_volumes(volumes, points).unflatten(2, (count, size, size)).transpose(1, 2)
        correction = self.segmentation(torch.cat([slices.features, context], 2).flatten(0, 1)).contiguous()
        correction = functional.interpolate(correction, slices.scores.shape[-2:], mode="bilinear")
        scores = slices.scores + correction.unflatten(0, (frames, count))
        return scores, Observation(volumes, contour_distances(scores), slices.planes)

    def see(self, queries: Tensor, slices: Encoded, neighbourhood: Neighbourhood) -> Observation:
        return self.segment(slices, self.volumes(self.assembler(queries, slices.features, neighbourhood)))[1]


class TetHeart(Encoding):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.locator = SliceEncoder(config.locator_widths, CLASSES + 1)  # the last map is the slice's height
        self.segmenter = StackSegmenter(config.encoder_widths) if config.segmenter else None
        self.shape = ShapeHead(config)
        self.motion = MotionHead(config)
        self.unshared = Encoding(config) if "sharing" in config.without else None

    @property
    def moving(self) -> Encoding:
        """What sees the frames that the heart is moved to: the very networks that saw the frame it was built from."""
        return self.unshared or self
