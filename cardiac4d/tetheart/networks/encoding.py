"""The networks that shape and motion share: from slices to a volume of features, and to contours."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.networks.assembler import Assembler, Neighbourhood
from cardiac4d.tetheart.networks.encoder import BORDERS, CLASSES, SliceEncoder, contour_distances
from cardiac4d.tetheart.networks.gcn import silent
from cardiac4d.tetheart.networks.motion import Sight
from cardiac4d.tetheart.networks.unet import UNet
from cardiac4d.tetheart.view import plane_points, sample_volumes


class Encoded(NamedTuple):
    """scores: (frames, slices, CLASSES, size, size). features: (frames, slices, width, coarser, coarser)."""

    scores: Tensor
    features: Tensor
    planes: Tensor


class Encoding(nn.Module):
    def __init__(self, config: Config, context: bool = True) -> None:
        super().__init__()
        self.config = config
        width = config.volume_widths[0]
        self.encoder = SliceEncoder(config.encoder_widths, CLASSES + BORDERS)
        self.context = SliceEncoder(config.context_widths, CLASSES, 3) if context and config.context_widths else None
        self.condense = nn.Conv2d(config.encoder_widths[config.feature_level] + BORDERS, width, 1)
        self.assembler = Assembler(config)
        self.unet = UNet(3, config.volume_widths)
        self.segmentation = nn.Sequential(
            nn.Conv2d(2 * width, width, 1), nn.ReLU(), silent(nn.Conv2d(width, CLASSES, 1))
        )

    def encode(self, pictures: Tensor, planes: Tensor, second_look: bool = False) -> Encoded:
        """pictures: (frames, slices, size, size), on these (slices, 3, 3) planes.

        second_look: average the scores with a second opinion. The planes must then be a stack, base first.
        """
        maps, levels = self.encoder(pictures.flatten(0, 1))
        level = levels[self.config.feature_level]
        distances = functional.avg_pool2d(maps[:, CLASSES:], maps.shape[-1] // level.shape[-1])
        features = self.condense(torch.cat([level, distances], 1)).float()
        scores = (maps[:, :CLASSES] + self._second_opinion(pictures)) / 2 if second_look else maps[:, :CLASSES]
        return Encoded(scores.unflatten(0, pictures.shape[:2]), features.unflatten(0, pictures.shape[:2]), planes)

    def _second_opinion(self, pictures: Tensor) -> Tensor:
        """(frames * slices, CLASSES, size, size) scores, of the mirrored pictures so that the errors differ more."""
        mirrored, slices = pictures.flip(2), pictures.shape[1]
        if not self.context:
            return self.encoder(mirrored.flatten(0, 1))[0][:, :CLASSES].flip(2)
        neighbours = (torch.arange(slices)[:, None] + torch.arange(-1, 2)).clamp(0, slices - 1)
        return self.context(mirrored[:, neighbours].flatten(0, 1))[0].flip(2)

    def queries(self, reference: Encoded) -> Tensor:
        return self.assembler.queries(reference.features[0], reference.planes[:, 0, 2])

    def neighbourhood(self, slices: Encoded) -> Neighbourhood:
        return self.assembler.neighbourhood(slices.planes, slices.features.shape[-1])

    def volumes(self, assembled: Tensor) -> Tensor:
        """(frames, width, z, y, x): the assembler's volumes through the 3D U-Net."""
        return self.unet(assembled.contiguous(memory_format=torch.channels_last_3d))[0].float()

    def segment(self, slices: Encoded, volumes: Tensor) -> tuple[Tensor, Sight]:
        """The auxiliary branch corrects each slice's class scores from the volume around it."""
        frames, count, _, size, _ = slices.features.shape
        points = plane_points(slices.planes, size).reshape(1, -1, 3).expand(frames, -1, -1)
        context = sample_volumes(volumes, points).unflatten(2, (count, size, size)).transpose(1, 2)
        correction = self.segmentation(torch.cat([slices.features, context], 2).flatten(0, 1)).contiguous()
        correction = functional.interpolate(correction, slices.scores.shape[-2:], mode="bilinear")
        scores = slices.scores + correction.unflatten(0, (frames, count))
        return scores, Sight(volumes, contour_distances(scores), slices.planes)

    def see(self, queries: Tensor, slices: Encoded, neighbourhood: Neighbourhood) -> Sight:
        return self.segment(slices, self.volumes(self.assembler(queries, slices.features, neighbourhood)))[1]
