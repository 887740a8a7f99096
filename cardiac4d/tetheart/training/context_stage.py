"""The stage that trains the context network, on slices with their two neighbours.

There are few patients, and a network soon knows their basal slices by heart, so these examples are harder than the
encoder's.
"""

import torch
from torch import Tensor

from cardiac4d.tetheart.networks.encoder import ENDOCARDIUM, SliceEncoder
from cardiac4d.tetheart.training.cache import CachedStudy
from cardiac4d.tetheart.training.losses import class_shares, segmentation_loss
from cardiac4d.tetheart.training.slice_stages import BATCH, as_batch, telling_slice
from cardiac4d.tetheart.view import level_planes, plane_points, sample_stack, transform
from cardiac4d.training import augment
from cardiac4d.training.precision import mixed_precision

_WALL_RADIUS = 0.35  # view units: about where the LV's wall lies


def context_losses(network: SliceEncoder, studies: list[CachedStudy], size: int) -> dict[str, Tensor]:
    pictures, shares = as_batch([_example(augment.pick(studies), size) for _ in range(BATCH)], network)
    # Another patient shows through faintly, as ghosts and folded-over anatomy do.
    ghosts = (torch.rand(BATCH, 1, 1, 1) * 0.6 - 0.3).clamp(min=0).to(pictures)
    with mixed_precision(pictures.device):
        scores, _ = network(pictures + ghosts * pictures.roll(1, 0) * (pictures > 0))
    return {"segmentation": segmentation_loss(scores, shares)}


def _example(study: CachedStudy, size: int) -> tuple[Tensor, Tensor]:
    """(3, size, size) pictures, base first, and the middle one's (CLASSES, size, size) shares."""
    frame = int(augment.chance(0.6))
    level, last = telling_slice(study.labels[frame]), study.labels.shape[1] - 1
    view_to_mm = study.view_to_mm @ augment.jitter(degrees=35, zoom=0.18, shift=0.12)
    view_to_index = study.index_to_mm.inverse() @ view_to_mm
    points = plane_points(level_planes(torch.zeros(1)), size)
    points[0, ..., :2] += augment.smooth_noise(2, augment.pick([4, 6]), size).movedim(0, -1) * augment.uniform(0, 0.05)
    if augment.chance(0.5):
        points = _squeeze(points, transform(view_to_index.inverse(), _lv_centre(study, frame, level)))

    # Between two slices lies one that the scanner might have taken, with some of each in it.
    between = augment.uniform(-0.5, 0.5) if augment.chance(0.4) else 0
    gap = augment.pick([1] * 7 + [2, 0.5])
    levels = torch.tensor([-gap * augment.chance(0.85), 0, gap * augment.chance(0.85)]) + level + between
    breaths = torch.randn(3, 1, 1, 3) * torch.tensor([1, 0, 1]).view(3, 1, 1, 1) * augment.pick([0, 0.02, 0.06])
    indices = transform(view_to_index, points + breaths)
    indices[..., 2] = levels.clamp(0, last)[:, None, None]
    pictures = sample_stack(study.pictures[frame, None].float(), indices)[0]

    pixel_mm = float(view_to_mm[:3, :2].norm(dim=0).mean()) * 2 / size
    flat = indices[1:2] * torch.tensor([1, 1, 0])

    def shares(at: int) -> Tensor:
        distances_mm = sample_stack(study.distances_mm[frame, :, at, None].float(), flat, "border")
        return class_shares(distances_mm.transpose(0, 1), pixel_mm)[0]

    truth = shares(level)
    if between:
        truth = truth.lerp(shares(min(max(level + (1 if between > 0 else -1), 0), last)), abs(between))
    return augment.restyle(pictures), truth


def _lv_centre(study: CachedStudy, frame: int, level: int) -> Tensor:
    """(3,), as (column, row, slice): the deepest point of the cavity, or of the middle slice's if there is none."""
    depths = study.distances_mm[frame, ENDOCARDIUM]
    depth = depths[level] if depths[level].amin() < 0 else depths[depths.shape[0] // 2]
    row, column = divmod(int(depth.argmin()), depth.shape[1])
    return torch.tensor([column, row, level]).float()


def _squeeze(points: Tensor, centre: Tensor) -> Tensor:
    """Points that show a smaller cavity in a thicker wall, or a larger one in a thinner wall."""
    outwards = (points - centre) * torch.tensor([1, 1, 0])
    fade = (-outwards.square().sum(-1, keepdim=True) / _WALL_RADIUS**2).exp()
    return points + outwards * fade * augment.uniform(-0.35, 0.6)
