"""The paper's two stages: the shape of one frame (its Eq. 7), and the motion from one frame to another (Eq. 8)."""

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.geometry.surface import Surface
from cardiac4d.inference import augment
from cardiac4d.inference.device import mixed_precision
from cardiac4d.tetheart.networks.encoding import Encoded, Encoding
from cardiac4d.tetheart.networks.model import TetHeart
from cardiac4d.tetheart.networks.motion import Cage, Rest, Sight
from cardiac4d.tetheart.networks.shape import DeformedGrid
from cardiac4d.tetheart.training.cache import CachedStudy
from cardiac4d.tetheart.training.examples import Example, Truth
from cardiac4d.tetheart.training.losses import segmentation_loss, surface_distances

# Distances are in view units, of about 75 mm.
_DEEPEST_BREATH = 0.07  # the rest is taken out before the network sees it
_WEIGHTS = {"chamfer": 20, "normal": 20, "volume": 1.5, "sdf": 5, "segmentation": 3, "smooth": 150, "distillation": 0.3}


def shape_losses(model: TetHeart, studies: list[CachedStudy]) -> dict[str, Tensor]:
    example = _example(model, augment.pick(studies))
    frame = augment.pick([0, 1])
    reference = _encode(model, example.pictures([frame], example.planes), example.planes)
    _, scores, sight = _see(model, model.queries(reference), reference)
    grid = model.shape(sight.volumes, sight.contour_stack(0))
    return _weighted("shape", _shape_terms(grid, grid.surfaces(), scores, example.truth(frame, grid.grid)))


def motion_losses(model: TetHeart, studies: list[CachedStudy], cines: list[CachedStudy]) -> dict[str, Tensor]:
    """The shape branch keeps its losses, since the networks that it shares go on changing."""
    study, source, target = _draw_pair(studies, cines)
    example = _example(model, study)
    before, after = example.pictures([source, target], example.planes).split(1)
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

    def motion_terms(seen: Sight, breath: Tensor | float = 0) -> dict[str, Tensor]:
        displacement = model.motion(rest, seen) - breath
        moved = [Surface(points[0], s.triangles) for points, s in zip(cage.carry(displacement), surfaces, strict=True)]
        roughness = (displacement - cage.graph.mean(displacement)).square().sum(-1).mean()
        return _surface_terms(moved, truth) | {"smooth": roughness}

    losses |= _weighted("full", motion_terms(moving) | {"segmentation": segmentation_loss(scores[0], truth.shares)})
    for branch, live in (("few", False), ("live", True)):
        few, breath = _few_slices(model.moving, example, target, observed, live)
        few_assembled, _, few_sight = _see(model.moving, queries, few)
        terms = motion_terms(few_sight, breath)
        if not breath.any() and "distillation" not in model.config.without:
            whole = assembled.detach()
            terms["distillation"] = functional.mse_loss(few_assembled, whole) / whole.var()
        losses |= _weighted(branch, terms, share=0.4 if live else 0.7)
    return losses


def _draw_pair(studies: list[CachedStudy], cines: list[CachedStudy]) -> tuple[CachedStudy, int, int]:
    """A study, the frame whose shape is built, and the labelled frame that it is moved to."""
    if cines and augment.chance(0.2):
        study = augment.pick(cines)
        return study, augment.pick(range(2, len(study.pictures))), augment.pick([0, 1, 1])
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
    encoded = _encode(model, example.pictures([frame], through_the_heart), planes)
    # A slice cannot tell how far the heart has moved across it, so that part is not asked for.
    return encoded, (breath * torch.tensor([1, 1, 0])).to(example.device)


def _example(model: TetHeart, study: CachedStudy) -> Example:
    return Example(study, model.config.picture_size, model.condense.weight.device)


def _encode(model: Encoding, pictures: Tensor, planes: Tensor) -> Encoded:
    with mixed_precision(pictures.device):
        return model.encode(pictures, planes.to(pictures.device))


def _see(model: Encoding, queries: Tensor, slices: Encoded) -> tuple[Tensor, Tensor, Sight]:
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
