"""The stages that train on single slices: the locator, and the 2D encoder ahead of the paper's two stages."""

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.inference import augment
from cardiac4d.inference.device import mixed_precision
from cardiac4d.tetheart.config import OVERVIEW_PIXEL_MM
from cardiac4d.tetheart.networks.encoder import CLASSES, REACH, SliceEncoder
from cardiac4d.tetheart.training.cache import CachedStudy
from cardiac4d.tetheart.training.losses import class_shares, segmentation_loss
from cardiac4d.tetheart.view import level_planes, plane_points, sample_stack, slice_heights, transform

_BATCH = 16
_LOCATOR_IMAGE_SIZE = 64


def encoder_losses(encoder: SliceEncoder, studies: list[CachedStudy], size: int) -> dict[str, Tensor]:
    images, distances = _batch([_encoder_example(augment.pick(studies), size) for _ in range(_BATCH)], encoder)
    with mixed_precision(images.device):
        maps, _ = encoder(images)
    return {
        "segmentation": segmentation_loss(maps[:, :CLASSES], class_shares(distances, 2 / size / REACH)),
        "distance": 2 * functional.smooth_l1_loss(maps[:, CLASSES:], distances.clamp(-1, 1), beta=0.05),
    }


def locator_losses(locator: SliceEncoder, studies: list[CachedStudy]) -> dict[str, Tensor]:
    images, distances, heights = _batch([_locator_example(augment.pick(studies)) for _ in range(_BATCH)], locator)
    with mixed_precision(images.device):
        maps, _ = locator(images)
    shares = class_shares(distances, OVERVIEW_PIXEL_MM)
    heart = 1 - shares[:, 0]
    height_error = (maps[:, CLASSES] - heights[:, None, None]).abs()
    return {
        "segmentation": segmentation_loss(maps[:, :CLASSES], shares),
        "height": 0.5 * (height_error * heart).sum() / heart.sum().clamp(min=1),
    }


def _batch(examples: list[tuple[Tensor, ...]], network: SliceEncoder) -> list[Tensor]:
    return [torch.stack(parts).to(network.head.weight.device) for parts in zip(*examples, strict=True)]


def _encoder_example(study: CachedStudy, size: int) -> tuple[Tensor, ...]:
    """A (size, size) image and its (BORDERS, size, size) signed distances, in units of REACH."""
    frame = int(augment.chance(0.55))
    view_to_mm = study.view_to_mm @ augment.jitter(degrees=30, zoom=0.15, shift=0.1)
    view_to_index = study.index_to_mm.inverse() @ view_to_mm
    heights = slice_heights(view_to_index, study.labels.shape[1])
    # Most of the error in volume comes from the slices where a ventricle begins or ends.
    areas = functional.pad((study.labels[frame] > 0).sum((1, 2)).float(), (1, 1))
    change = (areas[2:] - areas[:-2]).abs() / areas.max()
    planes = level_planes(heights[torch.multinomial(0.5 + change, 1)])
    if augment.chance(0.06):
        planes = augment.tilt(planes, degrees=30)
    points = plane_points(planes, size)
    points[0, ..., :2] += augment.smooth_noise(2, 5, size).movedim(0, -1) * augment.uniform(0, 0.04)
    indices = transform(view_to_index, points)
    indices[..., 2].clamp_(0, len(heights) - 1)
    near = slice(int(indices[..., 2].min()), int(indices[..., 2].max()) + 2)
    indices[..., 2] -= near.start
    image = sample_stack(study.images[frame, None, near].float(), indices)[0]
    distances_mm = sample_stack(study.distances_mm[frame, :, near].float(), indices, "border")[:, 0]
    return augment.restyle(image)[0], distances_mm / (REACH * view_to_mm[:3, :2].norm(dim=0).mean())


def _locator_example(study: CachedStudy) -> tuple[Tensor, ...]:
    """A coarse image from anywhere in the scan, its signed distances in millimetres, and its height in view space."""
    size = _LOCATOR_IMAGE_SIZE
    frame, level = augment.pick([0, 1]), augment.pick(range(study.labels.shape[1]))
    half_width_mm = size * OVERVIEW_PIXEL_MM / 2
    jitter = augment.jitter(degrees=180, zoom=0.35, shift=augment.pick([0.3, 0.6, 0.6, 1.2]))
    points_mm = transform(jitter, plane_points(level_planes(torch.zeros(1)), size)) * half_width_mm
    points_mm += study.view_to_mm[:3, 3]

    def sample(stack: Tensor, index_to_mm: Tensor, outside: str) -> Tensor:
        indices = transform(index_to_mm.inverse(), points_mm) * torch.tensor([1, 1, 0])
        return sample_stack(stack[:, level, None].float(), indices, outside)[:, 0]

    image = sample(study.overview[frame, None], study.overview_to_mm, "zeros")
    far_mm = 10  # what lies beyond the cached crop is this far outside every border
    distances_mm = sample(study.distances_mm[frame] - far_mm, study.index_to_mm, "zeros") + far_mm
    if augment.chance(0.03):  # blobs and noise are no heart
        image = augment.smooth_noise(1, augment.pick([6, 12, 24, size]), size).mul(60).add(80).clamp(1, 255)
        distances_mm = torch.full_like(distances_mm, far_mm)
    height = slice_heights(study.index_to_mm.inverse() @ study.view_to_mm, study.labels.shape[1])[level]
    return augment.restyle(image)[0], distances_mm, height
