"""Finding the heart in the full field of view, which way its slices run, and its fullest frame."""

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.errors import Refusal
from cardiac4d.tetheart.networks.encoder import CLASSES, LV, MYO, RV, SliceEncoder
from cardiac4d.tetheart.view import coarsen, level_planes, plane_points, sample_stack, transform, view_around

OVERVIEW_PIXEL_MM = 4.0
_SIZE_MULTIPLE = 16
_LEAST_SLICES = 3
_LEAST_PIXELS = 4
# How far from the LV's centre, in radii of its widest slice, its own slices and the RV may lie.
_LV_RANGE, _RV_RANGE = 1.7, 3.2


def fullest_frame(locator: SliceEncoder, voxels: Tensor, index_to_lps: Tensor) -> int:
    """The frame of (frames, slices, rows, columns) voxels in which the LV cavity is largest."""
    probabilities, _, _ = _survey(locator, voxels, index_to_lps)
    return int(probabilities[:, :, LV].sum((1, 2, 3)).argmax())


def find_view(locator: SliceEncoder, stack: Tensor, index_to_lps: Tensor) -> Tensor:
    """The (4, 4) matrix from view space to LPS, for a (slices, rows, columns) stack."""
    probabilities, heights, overview_to_lps = _survey(locator, stack[None], index_to_lps)
    left, right = _without_strays(probabilities[0, :, MYO] + probabilities[0, :, LV], probabilities[0, :, RV])
    areas = left.sum((1, 2))
    if (areas >= _LEAST_PIXELS).sum() < _LEAST_SLICES or right.sum() < _LEAST_PIXELS:
        raise Refusal("No heart was found in short axis on these slices: give a short-axis cine of both ventricles.")
    slice_heights = (heights[0] * left).sum((1, 2)) / areas.clamp(min=1e-6)
    order = torch.arange(len(areas)).to(areas)
    rising = torch.cov(torch.stack([order, slice_heights]), aweights=areas.sqrt())[0, 1] > 0
    return view_around(left, right, overview_to_lps, base_first=bool(rising))


def _survey(locator: SliceEncoder, voxels: Tensor, index_to_lps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(frames, slices, CLASSES, size, size) probabilities, (frames, slices, size, size) heights, and their matrix.

    The grid follows the patient's axes, so that how the file turns or flips its pixels makes no difference.
    """
    coarse, coarse_to_lps = coarsen(voxels, index_to_lps, OVERVIEW_PIXEL_MM)
    slices, rows, columns = coarse.shape[1:]
    normal = functional.normalize(torch.linalg.cross(index_to_lps[:3, 0], index_to_lps[:3, 1]), dim=0)
    steepest = int(normal.abs().argmax())
    normal = normal * normal[steepest].sign()
    down = functional.normalize(torch.linalg.cross(normal, torch.eye(3).to(normal)[(steepest + 1) % 3]), dim=0)
    size = -(-max(rows, columns) // _SIZE_MULTIPLE) * _SIZE_MULTIPLE
    overview_to_lps = coarse_to_lps.clone()
    overview_to_lps[:3, :2] = torch.stack([torch.linalg.cross(down, normal), down], 1) * OVERVIEW_PIXEL_MM
    middle = transform(coarse_to_lps, normal.new_tensor([columns - 1, rows - 1, 0]) / 2)
    overview_to_lps[:3, 3] = middle - overview_to_lps[:3, :2].sum(1) * (size - 1) / 2
    indices = plane_points(level_planes(torch.arange(slices).to(normal)), size)
    indices[..., :2] = ((indices[..., :2] + 1) * size - 1) / 2
    pictures = sample_stack(coarse, transform(coarse_to_lps.inverse() @ overview_to_lps, indices))
    maps = torch.cat([locator(batch)[0] for batch in pictures.flatten(0, 1).split(32)]).unflatten(0, (-1, slices))
    return maps[:, :, :CLASSES].softmax(2), maps[:, :, CLASSES], overview_to_lps


def _without_strays(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Keep what is confident in (slices, size, size) probabilities and near where most slices agree the LV is."""
    left, right = (((part - 0.3) / 0.4).clamp(0, 1) for part in (left, right))
    agreement = functional.avg_pool2d(left.sum(0, keepdim=True), 9, stride=1, padding=4)[0]
    pixels = torch.stack(torch.meshgrid(*[torch.arange(len(agreement)).to(left)] * 2, indexing="ij"), -1)
    distance = (pixels - pixels.flatten(0, 1)[agreement.argmax()]).norm(dim=-1)
    radius = (left.sum((1, 2)).max() / torch.pi).sqrt()
    return left * (distance < _LV_RANGE * radius), right * (distance < _RV_RANGE * radius)
