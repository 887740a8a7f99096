"""The stages of the 2D networks: the segmenter, the locator, and the encoder ahead of the paper's two stages."""

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.inference import augment
from cardiac4d.inference.device import mixed_precision
from cardiac4d.tetheart.config import OVERVIEW_PIXEL_MM
from cardiac4d.tetheart.networks.encoder import CLASSES, REACH, SliceEncoder
from cardiac4d.tetheart.networks.segmenter import StackSegmenter
from cardiac4d.tetheart.training.cache import CachedStudy
from cardiac4d.tetheart.training.losses import class_shares, segmentation_loss, stack_loss
from cardiac4d.tetheart.training.stacks import SliceBank
from cardiac4d.tetheart.view import level_planes, plane_points, sample_stack, slice_heights, transform

_BATCH = 16
_STACK_SLICES = {False: 24, True: 96}  # a step, at two frames each, by whether it is on a GPU
_LOCATOR_IMAGE_SIZE = 64


def encoder_losses(encoder: SliceEncoder, studies: list[CachedStudy], size: int) -> dict[str, Tensor]:
    images, distances = _batch([_encoder_example(augment.pick(studies), size) for _ in range(_BATCH)], encoder)
    with mixed_precision(images.device):
        maps, _ = encoder(images)
    return {
        "segmentation": segmentation_loss(maps[:, :CLASSES], class_shares(distances, 2 / size / REACH)),
        "distance": 2 * functional.smooth_l1_loss(maps[:, CLASSES:], distances.clamp(-1, 1), beta=0.05),
    }


def segmenter_losses(segmenter: StackSegmenter, bank: SliceBank, size: int) -> dict[str, Tensor]:
    batch = bank.close_ups(_STACK_SLICES[bank.images.is_cuda], size)
    with mixed_precision(batch.images.device):
        scores = segmenter(batch.images, batch.stacks.diff(prepend=batch.stacks[:1] - 1) == 0)
    return stack_loss(scores, batch.shares, batch.labelled, batch.stacks)


def locator_losses(locator: SliceEncoder, bank: SliceBank) -> dict[str, Tensor]:
    batch = bank.overviews_of(_STACK_SLICES[bank.images.is_cuda], _LOCATOR_IMAGE_SIZE, OVERVIEW_PIXEL_MM)
    with mixed_precision(batch.images.device):
        maps = locator(batch.images.flatten(0, 1))[0].unflatten(0, (2, -1))
    heart = (batch.shares * batch.labelled[:, :, None, None])[:, :, 1:].sum(2)
    height_error = (maps[:, :, CLASSES] - batch.heights[:, None, None]).abs()
    losses = stack_loss(maps[:, :, :CLASSES], batch.shares, batch.labelled, batch.stacks // 8)
    return losses | {"height": 0.5 * (height_error * heart).sum() / heart.sum().clamp(min=1)}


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
    image = augment.restyle(image[None] / 255, augment.Draws(torch.zeros(1).long()))[0, 0]
    return image, distances_mm / (REACH * view_to_mm[:3, :2].norm(dim=0).mean())
