"""Finding the heart in the full field of view, which way its slices run, and its fullest frame."""

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.core.errors import Refusal
from cardiac4d.tetheart.networks.encoder import BACKGROUND, CLASSES, LV, MYO, RV, SliceEncoder
from cardiac4d.tetheart.networks.model import TetHeart
from cardiac4d.tetheart.slices import LEAST_SLICES, Slab
from cardiac4d.tetheart.view import coarsen, level_planes, plane_points, sample_stack, transform, view_around

OVERVIEW_PIXEL_MM = 4.0
_SIZE_MULTIPLE = 16
_LEAST_PIXELS = 4
_USUAL_SHARE = 0.6  # of the frames
# How far from the LV's centre, in radii of its widest slice, its own slices and the RV may lie.
_LV_RANGE, _RV_RANGE = 1.7, 3.2
_LEAST_CERTAINTY = 0.84  # hearts in short axis give over 0.9; see docs/quality.md before changing the encoder
_NO_HEART = "No heart was found in short axis on these slices: give a short-axis cine of both ventricles."


def mid_ventricle(model: TetHeart, stack: Slab) -> slice:
    """The three slices around the middle of the LV in one frame, or as many of them as there are."""
    areas = _survey(model.locator, stack)[0][0, :, LV].sum((1, 2)) + 1e-6
    middle = round(float(areas @ torch.arange(len(areas)).to(areas) / areas.sum()))
    return slice(max(middle - 1, 0), middle + 2)


def fullest_frame(model: TetHeart, slab: Slab) -> int:
    """The frame in which the LV cavity is largest."""
    probabilities, _, _ = _survey(model.locator, slab)
    # Where the septum bows, the RV can pass for the LV in a frame or two, so only the LV's usual place counts.
    usual = (probabilities[:, :, [MYO, LV]].sum(2).mean(0) / _USUAL_SHARE).clamp(max=1).square()
    return int((probabilities[:, :, LV] * usual).sum((1, 2, 3)).argmax())


def find_view(model: TetHeart, stack: Slab) -> Tensor:
    """The (4, 4) matrix from view space to LPS, for one frame's whole stack."""
    probabilities, heights, overview_to_lps = _survey(model.locator, stack)
    left, right = _ventricles(probabilities[0])
    areas = left.sum((1, 2))
    slice_heights = (heights[0] * left).sum((1, 2)) / areas.clamp(min=1e-6)
    order = torch.arange(len(areas)).to(areas)
    rising = torch.cov(torch.stack([order, slice_heights]), aweights=areas.sqrt())[0, 1] > 0
    rough_view = view_around(left, right, overview_to_lps, base_first=bool(rising))

    # In coarse pixels the stomach or an atrium can pass for a ventricle, so the encoder takes a closer look.
    size = model.config.image_size
    images, planes = stack.images(rough_view, size)
    probabilities = model.encode(images, planes).scores[0].softmax(1)
    left, right = _ventricles(probabilities)
    if _certainty(probabilities) < _LEAST_CERTAINTY:
        raise Refusal(_NO_HEART)
    images_to_view = torch.diag(planes.new_tensor([2 / size, 2 / size, planes[1, 0, 2] - planes[0, 0, 2], 1]))
    images_to_view[:3, 3] = plane_points(planes[:1], size)[0, 0, 0]
    return view_around(left, right, rough_view @ images_to_view, base_first=True)


def _survey(locator: SliceEncoder, slab: Slab) -> tuple[Tensor, Tensor, Tensor]:
    """(frames, slices, CLASSES, size, size) probabilities, (frames, slices, size, size) heights, and their matrix.

    The grid follows the patient's axes, so that how the file turns or flips its pixels makes no difference.
    """
    index_to_lps = slab.index_to_lps
    coarse, coarse_to_lps = coarsen(slab.voxels, index_to_lps, OVERVIEW_PIXEL_MM)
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
    images = sample_stack(coarse, transform(coarse_to_lps.inverse() @ overview_to_lps, indices))
    maps = torch.cat([locator(batch)[0] for batch in images.flatten(0, 1).split(32)]).unflatten(0, (-1, slices))
    return maps[:, :, :CLASSES].softmax(2), maps[:, :, CLASSES], overview_to_lps


def _certainty(probabilities: Tensor) -> float:
    """The mean probability of the likeliest part, over what is taken for heart in (slices, CLASSES, size, size)."""
    return float(probabilities[:, [RV, MYO, LV]].amax(1)[probabilities[:, BACKGROUND] < 0.5].mean())


def _ventricles(probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """The LV with its wall, and the RV, as (slices, size, size), from (slices, CLASSES, size, size) probabilities.

    They keep what is confident, and near where most slices agree that the LV is.
    """
    parts = probabilities[:, MYO] + probabilities[:, LV], probabilities[:, RV]
    left, right = (((part - 0.3) / 0.4).clamp(0, 1) for part in parts)
    radius = (left.sum((1, 2)).max() / torch.pi).sqrt()
    agreement = functional.avg_pool2d(left.sum(0, keepdim=True), 2 * int(radius / 2) + 1, 1, int(radius / 2))[0]
    pixels = torch.stack(torch.meshgrid(*[torch.arange(len(agreement)).to(left)] * 2, indexing="ij"), -1)
    distance = (pixels - pixels.flatten(0, 1)[agreement.argmax()]).norm(dim=-1)
    left, right = left * (distance < _LV_RANGE * radius), right * (distance < _RV_RANGE * radius)
    if (left.sum((1, 2)) >= _LEAST_PIXELS).sum() < LEAST_SLICES or right.sum() < _LEAST_PIXELS:
        raise Refusal(_NO_HEART)
    return left, right
