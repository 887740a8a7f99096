"""Labelled images held in memory for training, at a size that suits the network."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.inference.augment import uniform
from cardiac4d.io.camus import read_camus
from cardiac4d.radial.contours.shapes import WallContour, contour_mask, from_pixels
from cardiac4d.radial.scope.training.anatomy import FIELD, simulate, simulate_chest, simulate_stray
from cardiac4d.radial.scope.training.labelled_echo import read_labelled

STACK = 4  # slices trained on together: two neighbours, and their mirror images
_HEADINGS = torch.arange(32) * math.pi / 16
_DIRECTIONS = torch.stack([_HEADINGS.cos(), _HEADINGS.sin()])


@dataclass(frozen=True)
class EchoExample:
    """layers: (3, rows, columns), uint8: the image, the cavity and the whole ventricle, with square pixels.

    outline: (points, 2) as (x, y), on the ventricle's convex hull; with no ventricle, None, and only the image.
    """

    layers: Tensor
    outline: Tensor | None

    @classmethod
    def of(cls, layers: Tensor) -> "EchoExample":
        """From layers of 0 to 1."""
        inside = (layers[2] > 0.5).nonzero().flip(1) + 0.5
        return cls((layers * 255).round().byte(), inside[(inside @ _DIRECTIONS).argmax(0)] + 0.5 * _DIRECTIONS.T)

    @classmethod
    def unlabelled(cls, grey: Tensor) -> "EchoExample":
        return cls((grey[None] * 255).round().byte(), None)


@dataclass
class Pool:
    """simulated: stacks of STACK slices. chests, strays: simulated, with no heart and with no long axis in view.

    adult, thin: CAMUS with either wall.
    frames: of labelled radial cases, each with all its slices, None where not drawn.
    """

    simulated: list[list[EchoExample]] = field(default_factory=list)
    chests: list[EchoExample] = field(default_factory=list)
    strays: list[EchoExample] = field(default_factory=list)
    adult: list[EchoExample] = field(default_factory=list)
    thin: list[EchoExample] = field(default_factory=list)
    frames: list[list[EchoExample | None]] = field(default_factory=list)

    def add_simulated(self, hearts: int, length: int, progress: Progress = no_progress) -> None:
        """length: of the ventricle, in pixels."""
        size = round(FIELD * length)
        for done in range(hearts):
            progress(done / hearts, "Simulating hearts")
            first, step = uniform(0, math.pi), uniform(0.08, 0.5)
            angles = torch.tensor([first, first + step, math.pi - first - step, math.pi - first])
            stack = [EchoExample.of(layers) for layers in simulate(angles, size)]
            self.simulated.append(stack)
            self.chests.append(EchoExample.unlabelled(simulate_chest(size)))
            if done % 2 == 0:
                self.strays.append(EchoExample.unlabelled(simulate_stray(size)))

    def add_camus(self, folder: Path, length: int) -> None:
        for view in read_camus(folder, "train"):
            self.adult.append(labelled(view.image, view.mask, length))
            share = (0.125 if view.name.endswith("ES") else 0.1) * uniform(0.9, 1.1)
            self.thin.append(labelled(view.image, thin_wall(view.mask, share), length))

    def add_cases(self, folder: Path, length: int) -> None:
        for case in read_labelled(folder):
            assert case.masks is not None
            aspect = case.pixel_mm[0] / case.pixel_mm[1]
            for frame in np.flatnonzero(case.drawn.any(axis=1)):
                pairs = zip(case.images[frame], case.masks[frame], strict=True)
                self.frames.append([labelled(*pair, length, aspect) if pair[1].any() else None for pair in pairs])


def labelled(image: np.ndarray, mask: np.ndarray, length: int, aspect: float = 1) -> EchoExample:
    """Shrunk, so that the ventricle is about `length` pixels long. aspect: a pixel's width over its height."""
    layers = torch.from_numpy(np.stack([image / 255, mask == CAVITY, mask > 0]).astype(np.float32))
    scale = min(1, 1.25 * length / int(mask.any(1).sum()))
    size = round(mask.shape[0] * scale), round(mask.shape[1] * scale * aspect)
    return EchoExample.of(functional.interpolate(layers[None], size, mode="bilinear", antialias=True)[0])


def thin_wall(mask: np.ndarray, share: float) -> np.ndarray:
    """A CAMUS mask redrawn as FeEcho4D would: a wall of this share of the length, just outside its own middle."""
    wall, cavity = (np.argwhere(mask == value)[:, ::-1] for value in (WALL, CAVITY))
    length = np.ptp(wall[:, 1])
    low = cavity[cavity[:, 1] >= np.percentile(cavity[:, 1], 60)].mean(0)
    right, down = (wall - low).T
    runs = np.array_split(wall[np.argsort(np.arctan2(2 * right, -down))], 19)
    middle = np.array([run.mean(0) for run in runs])
    outward = np.gradient(middle, axis=0)[:, ::-1] * (1, -1)
    middle += 0.012 * length * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    grid = RadialGrid(1, mask.shape[0], mask.shape[1], (1, 1))
    return contour_mask(WallContour(from_pixels(middle[::2], grid), 0.95 * share * length), grid)
