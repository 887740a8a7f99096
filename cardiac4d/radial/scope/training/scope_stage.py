"""SCOPE-Net's batches and losses."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.inference.augment import chance, pick, smooth_noise, uniform
from cardiac4d.inference.device import mixed_precision
from cardiac4d.radial.scope.config import BOX_MARGIN, WALLS
from cardiac4d.radial.scope.network import ScopeNet
from cardiac4d.radial.scope.training.examples import STACK, EchoExample, Pool
from cardiac4d.radial.scope.training.scanner import scanned
from cardiac4d.radial.scope.windows import CONTEXT, box_prompt, grown, log_aspect, places, sample

_STACKS, _ADULT, _THIN = 2, 4, 6  # in a batch
_SYMMETRY_WEIGHT = 0.1


@dataclass(frozen=True)
class ScopeBatch:
    """The arguments of `ScopeNet.forward`, and (images, CLASSES, rows, columns) soft labels. Stacks come first."""

    images: Tensor
    prompts: Tensor
    traits: Tensor
    stacks: Tensor
    labels: Tensor


def scope_losses(network: ScopeNet, pool: Pool) -> dict[str, Tensor]:
    """The paper's Eq. 9."""
    device = next(network.parameters()).device
    batch = draw_batch(pool, network.config.size)
    with mixed_precision(device):
        logits, features = network(
            *(part.to(device) for part in (batch.images, batch.prompts, batch.traits, batch.stacks))
        )
    labels, logs = batch.labels.to(device), logits.contiguous().log_softmax(1)
    found, true = logs[:, 1:].exp(), labels[:, 1:]
    dice = (2 * (found * true).sum((2, 3)) + 1) / ((found.square() + true.square()).sum((2, 3)) + 1)
    losses = {"dice": 1 - dice.mean(), "cross_entropy": -(labels * logs).sum(1).mean()}
    if "distillation" in network.config.without:
        return losses
    stacked = features[: _STACKS * STACK].float().unflatten(0, (_STACKS, STACK))
    alike = functional.cosine_similarity(stacked.flatten(2), stacked.flip(1, 4).flatten(2), dim=2)
    return {**losses, "symmetry": _SYMMETRY_WEIGHT * (1 - alike.mean())}


def draw_batch(pool: Pool, size: tuple[int, int]) -> ScopeBatch:
    # Each group is (examples, wall, speckle, harshness).
    groups: list[tuple[list[EchoExample], str, float, float]] = []
    for _ in range(_STACKS):
        if pool.frames and chance(0.75):
            groups.append((_mirrored_slices(pick(pool.frames)), "thin", uniform(0, 0.4), uniform(0, 0.8)))
        else:
            groups.append((pick(pool.simulated), "thin", 1, 1))
    if pool.adult:
        groups += [([pick(pool.adult)], "adult", uniform(0, 0.2), uniform(0, 1) ** 4) for _ in range(_ADULT)]
        groups += [([in_a_chest(pick(pool.thin), pool)], "thin", uniform(0.2, 1), 1) for _ in range(_THIN)]

    windows, prompts = [], []
    rows: list[tuple[float, ...]] = []
    for stack, (examples, wall, speckle, harshness) in enumerate(groups):
        kind = pick(["box"] * 4 + ["none"] * 5 + ["scribble"])
        mirror = chance(0.5 if wall == "thin" else 0.15)
        alone = chance(0.15)
        for example in examples:
            layers, aspect = _window(example, size, kind == "box", mirror, harshness)
            prompt = torch.zeros(2, *size)
            if kind == "box":
                prompt[0] = box_prompt(size)
            elif kind == "scribble":
                prompt[1] = _scribble(layers[2] - layers[1])
            windows.append(layers)
            prompts.append(prompt)
            rows.append((WALLS.index(wall), aspect, -1 - len(rows) if alone else stack, speckle, harshness))
    table = torch.tensor(rows)
    grey, cavity, whole = torch.stack(windows).unbind(1)
    labels = torch.stack([1 - whole, cavity, (whole - cavity).relu()], 1)
    images = scanned(grey, table[:, 3], table[:, 4])[:, None]
    return ScopeBatch(images, torch.stack(prompts), table[:, :2], table[:, 2], labels)


def _mirrored_slices(frame: list[EchoExample | None]) -> list[EchoExample]:
    """Two drawn slices and their partners at 180 degrees less their angles, or the nearest that are drawn."""
    drawn = {index: example for index, example in enumerate(frame) if example}
    chosen = [pick(list(drawn)) for _ in range(STACK // 2)]
    partners = [min(drawn, key=lambda other: abs(len(frame) - 1 - index - other)) for index in reversed(chosen)]
    return [drawn[index] for index in chosen + partners]


def in_a_chest(example: EchoExample, pool: Pool) -> EchoExample:
    """Half the time, with simulated tissue in place of the black round its fan."""
    if chance(0.5):
        return example
    layers = example.layers.clone()
    chest = functional.interpolate(pick(pool.chests).layers[None, :1].float(), layers.shape[1:], mode="bilinear")[0, 0]
    fan = functional.avg_pool2d((layers[:1] > 0).float(), 7, 1, 3)[0] ** 4
    layers[0] = torch.lerp(chest, layers[0].float(), fan).byte()
    return EchoExample(layers, example.outline)


def pose(degrees: float, stretch: float, mirror: bool) -> Tensor:
    """(2, 2): takes a row of (x, y) in an example to its place in the augmented image."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    wide = stretch * (-1 if mirror else 1)
    return torch.tensor([[cos * wide, sin], [-sin * wide, cos]])


def box_of(outline: Tensor) -> Tensor:
    return grown(torch.cat([outline.amin(0), outline.amax(0)]), 1 + 2 * BOX_MARGIN)


def _window(
    example: EchoExample, size: tuple[int, int], boxed: bool, mirror: bool, harshness: float
) -> tuple[Tensor, float]:
    assert example.outline is not None
    matrix = pose(uniform(-7, 7) + uniform(-7, 7), math.exp(uniform(-1, 1) * (0.1 + 0.12 * harshness)), mirror)
    box = box_of(example.outline @ matrix)
    error = uniform(0, 0.025) if boxed else uniform(0.02, 0.09)
    box = box + (box[2:] - box[:2]).repeat(2) * error * torch.randn(4).clamp(-2.2, 2.2)
    box = grown(box, math.exp(uniform(-1, 1) * error))[None]
    at = places(grown(box, CONTEXT), size) @ matrix.inverse()
    bend = torch.randn(1, 2, 4, 4) * (box[0, 3] - box[0, 1]) * harshness * uniform(0, 0.02 if boxed else 0.028)
    bent = at + functional.interpolate(bend, size, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
    layers = example.layers[None] / 255
    # Annotators differ on where a vague wall lies. A box tells, so there the labels stay as the image bends.
    window = torch.cat([sample(layers[:, :1], bent), sample(layers[:, 1:], at if boxed else bent)], 1)
    return window[0], float(log_aspect(box))


def _scribble(wall: Tensor) -> Tensor:
    """The (rows, columns) wall's core, shifted and with stretches left out."""
    rows, columns = wall.shape
    depth = functional.avg_pool2d(wall[None], 2 * (rows // 20) + 1, 1, rows // 20)
    core = (depth >= uniform(0.85, 1) * functional.max_pool2d(depth, 3, 1, 1))[0] & (wall > 0.9)
    kept = smooth_noise(1, 4, max(rows, columns))[0, :rows, :columns] > uniform(-1.5, 0.3)
    return (core & kept).roll([round(uniform(-1, 1) * rows / 50) for _ in range(2)], (0, 1)).float()
