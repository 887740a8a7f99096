"""Contours of real cines, made by the network itself, for it to train on."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from cardiac4d.longaxis.contours import cleaned, straightened
from cardiac4d.longaxis.network import LA, LV, MYO, SIZE, LongAxisNet, resample, upright
from cardiac4d.longaxis.training.batches import SLICE_SPAN

_HEADINGS = 12
_USUAL_LENGTH = 0.78  # of the LV, where a cine runs from -1 to 1
_KEPT_SHARE = 0.85
_CLOSING = 12  # pixels: the radius of the disc that rolls round the cavity


@torch.inference_mode()
def find_pose(network: LongAxisNet, cine: Tensor) -> Tensor:
    """As `upright`, for a (frames, size, size) cine that comes with no geometry: the heading that is surest wins."""
    turns = torch.arange(_HEADINGS) * 2 * torch.pi / _HEADINGS
    axes = _USUAL_LENGTH * torch.stack([turns.cos(), turns.sin()], 1)
    poses = upright(-0.2 * axes, 0.8 * axes).to(cine.device)
    for kept in (4, 2, 1):
        maps = network.scores(resample(cine[:1, None].expand(len(poses), -1, -1, -1), poses)[:, 0]).softmax(1)
        best = _certainty(maps).argsort(descending=True)[:kept]
        poses = straightened(poses[best], cleaned(maps[best].cpu().numpy()))
    return poses[0]


@torch.inference_mode()
def contour_cine(network: LongAxisNet, cine: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
    """Upright crops, SLICE_SPAN wide, and their probability maps: a mean over mirror images, zooms and neighbours."""
    wide = round(SLICE_SPAN * SIZE)

    def zoomed(factor: float) -> Tensor:
        return (pose * pose.new_tensor([factor, factor, 1])).expand(len(cine), 2, 3)

    maps = []
    for zoom, mirror in ((1.1, 1), (0.95, -1)):
        scores = network.scores(resample(cine[:, None], zoomed(zoom) * pose.new_tensor([mirror, 1, 1]))[:, 0])
        back = torch.eye(2, 3, device=cine.device) * pose.new_tensor([mirror, 1, 0]) * SLICE_SPAN / zoom
        maps.append(resample(scores.softmax(1), back.expand(len(cine), 2, 3), wide))
    mean = sum(maps[1:], maps[0]) / len(maps)
    mean[:, 0] = 1 - mean[:, 1:].sum(1)
    mean = 0.5 * mean + 0.25 * (mean.roll(1, 0) + mean.roll(-1, 0))
    return resample(cine[:, None], zoomed(SLICE_SPAN), wide)[:, 0], mean


def self_label(network: LongAxisNet, cines: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """What `self_labelled` takes: every other frame of the cines of which the network is surest."""
    network.eval()
    found = []
    for cine in cines:
        crops, maps = contour_cine(network, cine[::2], find_pose(network, cine))
        labels = torch.from_numpy(_as_drawn(maps.cpu().numpy())).to(crops.device, torch.uint8)
        if (labels == LV).any():
            found.append((float(_certainty(maps).mean()), crops / crops[labels == LV].median(), labels))
    network.train()
    found.sort(key=lambda entry: -entry[0])
    _, all_crops, all_labels = zip(*found[: round(_KEPT_SHARE * len(found))], strict=True)
    return torch.cat(all_crops), torch.cat(all_labels)


def _as_drawn(maps: np.ndarray) -> np.ndarray:
    """(frames, size, size) labels. A reader's contour is smooth, and passes behind the papillary muscles."""
    labels = cleaned(ndimage.gaussian_filter(maps, (0, 0, 0.8, 0.8))).argmax(1)
    for frame in labels:
        closed = ndimage.distance_transform_edt(ndimage.distance_transform_edt(frame != LV) <= _CLOSING) > _CLOSING
        frame[closed & (frame == MYO)] = LV
    return labels


def _certainty(maps: Tensor) -> Tensor:
    """(images,): high where the LV, its wall and the left atrium are sharp, and the wall encloses the cavity."""
    parts = maps[:, [LV, MYO, LA]]
    sharpness = (parts.square().sum((2, 3)) / (parts.sum((2, 3)) + 20)).mean(1)
    rim = functional.max_pool2d(maps[:, LV], 3, 1, 1) - maps[:, LV]
    return sharpness - (rim * maps[:, 0]).sum((1, 2)) / (rim.sum((1, 2)) + 1)
