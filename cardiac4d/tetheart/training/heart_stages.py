"""The paper's two stages: the shape of one frame (its Eq. 7), and the motion from one frame to another (Eq. 8)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.geometry.surface import Surface
from cardiac4d.geometry.tet_grid import TetGrid
from cardiac4d.inference import augment
from cardiac4d.inference.device import mixed_precision
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import REACH
from cardiac4d.tetheart.networks.model import Encoded, Encoding, TetHeart
from cardiac4d.tetheart.networks.motion import Cage, Observation, Rest
from cardiac4d.tetheart.networks.shape import DeformedGrid
from cardiac4d.tetheart.training.cache import CachedStudy
from cardiac4d.tetheart.training.losses import class_shares, segmentation_loss, surface_distances
from cardiac4d.tetheart.view import level_planes, plane_points, sample_stack, slice_heights, transform

_LV_CENTRE = (0.2, 0)  # roughly, in view space


@dataclass(frozen=True)
class Truth:
    """One labelled frame.

    shares: (slices, CLASSES, size, size). sdf: (STRUCTURES, grid vertices). volumes: (STRUCTURES,), voxel sums.
    """

    shares: Tensor
    sdf: Tensor
    surfaces: list[Surface]
    volumes: Tensor


class Example:
    def __init__(self, study: CachedStudy, size: int, device: torch.device) -> None:
        self.study, self.size, self.device = study, size, device
        view_to_mm = study.view_to_mm @ augment.jitter(degrees=25, zoom=0.1, shift=0.08)
        self.half_width_mm = view_to_mm[:3, :2].norm(dim=0).mean()
        self.view_to_index = study.index_to_mm.inverse() @ view_to_mm
        heights = slice_heights(self.view_to_index, study.labels.shape[1])
        if len(heights) >= 9 and augment.chance(0.1):  # some exams leave wide gaps between slices
            heights = heights[augment.pick([0, 1]) :: 2]
        self.planes = level_planes(heights)
        self._warp = augment.smooth_noise(2, 4, size).movedim(0, -1) * augment.uniform(0, 0.035)
        # There are few patients, so each gets another lean, taper and depth of beat, or its systole would be learned.
        self._lean, self._taper = torch.randn(2) * 0.05, augment.uniform(-0.08, 0.08)
        self._zooms = (torch.randn(len(study.images)) * 0.025).exp()

    def images(self, frames: list[int], planes: Tensor) -> Tensor:
        """(frames, slices, size, size), all with one scanner's look."""
        stacks = self.study.images[:, None]
        images = torch.cat([sample_stack(stacks[frame].float(), self._indices(planes, frame)) for frame in frames])
        return augment.restyle(images / 255, augment.Draws(torch.zeros(len(planes)).long())).to(self.device)

    def truth(self, frame: int, grid: TetGrid) -> Truth:
        indices = self._indices(self.planes, frame)
        distances_mm = sample_stack(self.study.distances_mm[frame].float(), indices, "border")
        distances = (distances_mm / (REACH * self.half_width_mm)).clamp(-1, 1).to(self.device)
        heights = self.planes[:, 0, 2].to(self.device)
        shares = class_shares(distances.transpose(0, 1), 2 / self.size / REACH)
        sdf = ContourStack.through(distances, heights).distances_at(grid.vertices)
        volumes = shares.sum((0, 2, 3))[1:].flip(0) * (2 / self.size) ** 2 * (heights[1] - heights[0])
        return Truth(shares, sdf, [Surface(*grid.surface(field)) for field in sdf], volumes)

    def _indices(self, planes: Tensor, frame: int) -> Tensor:
        points = plane_points(planes, self.size)
        heights, lv = points[..., 2:], points.new_tensor(_LV_CENTRE)
        zoom = self._zooms[frame] * (1 + self._taper * heights)
        points[..., :2] = lv + (points[..., :2] - lv) * zoom + self._lean * heights + self._warp
        indices = transform(self.view_to_index, points)
        indices[..., 2].clamp_(0, self.study.labels.shape[1] - 1)
        return indices


# Distances are in view units, of about 75 mm.
_DEEPEST_BREATH = 0.07  # the rest is taken out before the network sees it
_WEIGHTS = {"chamfer": 20, "normal": 20, "volume": 1.5, "sdf": 5, "segmentation": 3, "smooth": 150, "distillation": 0.3}


def shape_losses(model: TetHeart, studies: list[CachedStudy]) -> dict[str, Tensor]:
    example = _example(model, augment.pick(studies))
    frame = augment.pick([0, 1])
    reference = _encode(model, example.images([frame], example.planes), example.planes)
    _, scores, observation = _see(model, model.queries(reference), reference)
    grid = model.shape(observation.volumes, observation.contour_stack(0))
    return _weighted("shape", _shape_terms(grid, grid.surfaces(), scores, example.truth(frame, grid.grid)))


def motion_losses(model: TetHeart, studies: list[CachedStudy], cines: list[CachedStudy]) -> dict[str, Tensor]:
    """The shape branch keeps its losses, since the networks that it shares go on changing."""
    study, source, target = _draw_pair(studies, cines)
    example = _example(model, study)
    before, after = example.images([source, target], example.planes).split(1)
    reference, observed = _encode(model, before, example.planes), _encode(model.moving, after, example.planes)
    queries = model.queries(reference)
    _, still_scores, still = _see(model, queries, reference)
    assembled, scores, moving = _see(model.moving, queries, observed)

    losses: dict[str, Tensor] = {}
    with torch.set_grad_enabled(source < 2 and augment.chance(0.3)):
        grid = model.shape(still.volumes, still.contour_stack(0))
        surfaces = grid.surfaces()
        if torch.is_grad_enabled():
            losses |= _weighted("shape", _shape_terms(grid, surfaces, still_scores, example.truth(source, grid.grid)))
    cage = Cage.around(
        [Surface(points.detach(), triangles) for points, triangles in surfaces], model.config.motion_grid
    )
    rest, truth = Rest.of(cage, still), example.truth(target, grid.grid)

    def motion_terms(seen: Observation, breath: Tensor | float = 0) -> dict[str, Tensor]:
        displacement = model.motion(rest, seen) - breath
        moved = [Surface(points[0], s.triangles) for points, s in zip(cage.carry(displacement), surfaces, strict=True)]
        roughness = (displacement - cage.graph.mean(displacement)).square().sum(-1).mean()
        return _surface_terms(moved, truth) | {"smooth": roughness}

    losses |= _weighted("full", motion_terms(moving) | {"segmentation": segmentation_loss(scores[0], truth.shares)})
    for branch, live in (("few", False), ("live", True)):
        few, breath = _few_slices(model.moving, example, target, observed, live)
        few_assembled, _, few_observation = _see(model.moving, queries, few)
        terms = motion_terms(few_observation, breath)
        if not breath.any() and "distillation" not in model.config.without:
            whole = assembled.detach()
            terms["distillation"] = functional.mse_loss(few_assembled, whole) / whole.var()
        losses |= _weighted(branch, terms, share=0.4 if live else 0.7)
    return losses


def _draw_pair(studies: list[CachedStudy], cines: list[CachedStudy]) -> tuple[CachedStudy, int, int]:
    """A study, the frame whose shape is built, and the labelled frame that it is moved to."""
    if cines and augment.chance(0.2):
        study = augment.pick(cines)
        return study, augment.pick(range(2, len(study.images))), augment.pick([0, 1, 1])
    source, target = augment.pick([(0, 1)] * 17 + [(1, 0), (0, 0), (0, 0)])
    return augment.pick(studies), source, target


def _few_slices(model: Encoding, example: Example, frame: int, whole: Encoded, live: bool) -> tuple[Encoded, Tensor]:
    """A random subset of the slices, most often a small one near the middle, and how far a breath moved the heart.

    live: as a live scan gives them: tilted, of another look, and of a heart that has shifted.
    """
    slices = len(example.planes)
    count = min(augment.pick([1, 1, 2, 3] if live else [1, 1, 1, 5, augment.pick(range(1, slices + 1))]), slices)
    if augment.chance(0.75):
        first = min(max((slices - count) // 2 + augment.pick([-1, 0, 0, 1]), 0), slices - count)
        chosen = torch.arange(first, first + count)
    else:
        chosen = torch.randperm(slices)[:count]
    if not live:
        return Encoded(
            whole.scores[:, chosen], whole.features[:, chosen], whole.planes[chosen]
        ), whole.planes.new_zeros(3)
    planes = augment.tilt(example.planes[chosen], degrees=augment.pick([0, 30, 30]))
    breath = functional.normalize(torch.randn(3), dim=0) * augment.pick([0, augment.uniform(0, _DEEPEST_BREATH)])
    through_the_heart = planes - functional.pad(breath[None], (0, 0, 0, 2))
    encoded = _encode(model, example.images([frame], through_the_heart), planes)
    # A slice cannot tell how far the heart has moved across it, so that part is not asked for.
    return encoded, (breath * torch.tensor([1, 1, 0])).to(example.device)


def _example(model: TetHeart, study: CachedStudy) -> Example:
    return Example(study, model.config.image_size, model.condense.weight.device)


def _encode(model: Encoding, images: Tensor, planes: Tensor) -> Encoded:
    with mixed_precision(images.device):
        return model.encode(images, planes.to(images.device))


def _see(model: Encoding, queries: Tensor, slices: Encoded) -> tuple[Tensor, Tensor, Observation]:
    assembled = model.assembler(queries, slices.features, model.neighbourhood(slices))
    with mixed_precision(queries.device):
        volumes = model.volumes(assembled)
    return assembled, *model.segment(slices, volumes)


def _shape_terms(grid: DeformedGrid, surfaces: list[Surface], scores: Tensor, truth: Truth) -> dict[str, Tensor]:
    return _surface_terms(surfaces, truth) | {
        "sdf": functional.l1_loss(grid.sdf[:, grid.band], truth.sdf[:, grid.band]),
        "segmentation": segmentation_loss(scores[0], truth.shares),
    }


def _surface_terms(surfaces: list[Surface], truth: Truth) -> dict[str, Tensor]:
    terms = [
        torch.stack([*surface_distances(ours, theirs), (ours.volume() - volume).abs() / (volume + 0.1)])
        for ours, theirs, volume in zip(surfaces, truth.surfaces, truth.volumes, strict=True)
        if len(ours.points) and len(theirs.points)
    ]
    return dict(zip(("chamfer", "normal", "volume"), torch.stack(terms).mean(0), strict=True)) if terms else {}


def _weighted(branch: str, terms: dict[str, Tensor], share: float = 1) -> dict[str, Tensor]:
    return {f"{branch} {name}": share * _WEIGHTS[name] * term for name, term in terms.items()}
