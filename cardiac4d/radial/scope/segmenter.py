"""Proposals for one picture, one frame or a whole study.

    segmenter = Segmenter()
    mask = segmenter.picture(picture, box=(60, 40, 170, 200)).masks
    proposal = segmenter.study(case.images)
    worst_first = np.argsort(-proposal.doubt, axis=None)

The apex must be at the top. A box is (x0, y0, x1, y1) in pixels, a tenth wider on each side than the ventricle.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import ndimage
from torch import Tensor

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.radial.angles import axis_column
from cardiac4d.radial.scope.config import BOX_MARGIN
from cardiac4d.radial.scope.consensus import agree, lengthen_cut_frames
from cardiac4d.radial.scope.locate import locate
from cardiac4d.radial.scope.networks import EchoNetworks
from cardiac4d.radial.scope.thickness import thicken_in_systole
from cardiac4d.radial.scope.windows import CONTEXT, bounds, grown, paste, union

_CANVAS = (128, 112)  # rows and columns of the region on which a study's slices are compared
_LEAST_AREA = 0.1  # of the box: a smaller outline is no ventricle
_LENGTHENED_DOUBT = 0.25  # of a slice whose length rests on the other frames


@dataclass(frozen=True)
class Proposal:
    """masks: shaped as the pictures, holding 0, CAVITY and WALL. The others have one value for each picture.

    found: False where no ventricle was seen, and the mask is empty.
    doubt: from 0 to 1. It ranks slices by how much they need a look, and is no probability.
    lengthened: True where the ventricle looked cut short, so that its length rests on the other frames.
    """

    masks: np.ndarray
    found: np.ndarray
    doubt: np.ndarray
    lengthened: np.ndarray

    def __getitem__(self, index: int) -> "Proposal":
        return Proposal(self.masks[index], self.found[index], self.doubt[index], self.lengthened[index])


class Segmenter:
    """weights: a folder that `cardiac4d train` wrote, or networks that are loaded; by default those shipped."""

    def __init__(self, weights: Path | EchoNetworks | None = None, device: str | None = None) -> None:
        self.networks = weights if isinstance(weights, EchoNetworks) else EchoNetworks.load(weights, device)

    def picture(
        self,
        picture: np.ndarray,
        box: ArrayLike | None = None,
        scribble: np.ndarray | None = None,
        *,
        wall: str = "thin",
        aspect: float = 1,
    ) -> Proposal:
        """One (rows, columns) picture, by itself. See `study`."""
        return self.frame(picture[None], _in_a_list(box), _in_a_list(scribble), wall=wall, aspect=aspect)[0]

    def frame(
        self,
        pictures: np.ndarray,
        boxes: ArrayLike | None = None,
        scribbles: np.ndarray | None = None,
        *,
        wall: str = "thin",
        aspect: float = 1,
    ) -> Proposal:
        """One frame's (slices, rows, columns) pictures. See `study`."""
        return self.study(pictures[None], _in_a_list(boxes), _in_a_list(scribbles), wall=wall, aspect=aspect)[0]

    @torch.inference_mode()
    def study(
        self,
        images: np.ndarray,
        boxes: ArrayLike | None = None,
        scribbles: np.ndarray | None = None,
        *,
        wall: str = "thin",
        aspect: float = 1,
        progress: Progress = no_progress,
    ) -> Proposal:
        """images: (frames, slices, rows, columns), uint8, over half a turn; black where a picture is missing.

        boxes: (frames, slices, 4), NaN where there is none. scribbles: flags shaped as the images, set along the wall.
        wall: one of WALLS. aspect: a pixel's width over its height.
        """
        aspect = float(aspect)  # numpy's would make tensors of double precision
        pictures = torch.from_numpy(np.require(images, np.uint8, ["C", "W"]))
        none = torch.full((*images.shape[:2], 4), torch.nan)
        given = none if boxes is None else torch.tensor(np.asarray(boxes, np.float32))
        strokes = None if scribbles is None else torch.from_numpy(scribbles.astype(bool))
        extent = torch.tensor([0.0, 0, *images.shape[:1:-1]])
        scribbled = none if strokes is None else bounds(strokes, extent)
        boxed = given[..., 0].isfinite()
        progress(0, "Looking for the ventricle")
        axis = axis_column(images)
        found, chances, current = locate(self.networks, pictures, given, scribbled, aspect, axis)
        if not found.any():
            return Proposal(np.zeros(images.shape, np.uint8), found.numpy(), np.ones(found.shape), found.numpy())

        region = _region(grown(current[found], 1.12 * CONTEXT), images.shape[1], axis + 0.5)
        prompted = boxed | scribbled[..., 0].isfinite()

        def outline(trusted: Tensor, mirrors: tuple[bool, ...], start: float) -> Tensor:
            layers = torch.zeros(*found.shape, 2, *_CANVAS)
            for frame in found.any(1).nonzero()[:, 0].tolist():
                progress(start + 0.25 * len(mirrors) * frame / len(images), "Outlining the ventricle")
                some = frame, found[frame]
                drawn = None if strokes is None else strokes[some].byte() * 255
                views = self.networks.outline(
                    pictures[some], current[some], trusted[some], drawn, wall, aspect, mirrors
                )
                layers[some] = paste(views, grown(current[some], CONTEXT), region, _CANVAS)
            return layers

        # A first outline frames the ventricle better than the detector, or than a box that the picture's edge cut.
        settled = torch.cat([given[..., :2].abs(), (given[..., 2:] - extent[2:] + 0.5).abs()], -1) > 0.75
        lengthened = torch.zeros_like(found)
        if not settled[found].all():
            first = _agreed(outline(settled.all(-1), (False,), 0.15), found, prompted)[0]
            outlined = grown(bounds(first[:, :, 1] > 0.5, region), 1 + 2 * BOX_MARGIN)
            outlined = torch.where(boxed[..., None], union(outlined, given), outlined)
            current = torch.where(settled | outlined.isnan(), current, outlined)
            current, lengthened = lengthen_cut_frames(current, first, found & ~prompted)
        layers = outline(boxed | lengthened, (False, True), 0.4)

        progress(0.9, "Comparing neighbouring slices")
        vagueness = torch.stack(
            [torch.minimum(one, 1 - one).sum((1, 2, 3)) / one.sum((1, 2, 3)).clamp(min=1) for one in layers]
        )
        layers, oddness = _agreed(layers, found, prompted)
        cell = (region[2:] - region[:2]) / torch.tensor(_CANVAS[::-1])
        found &= layers[:, :, 1].sum((2, 3)) * cell.prod() > _LEAST_AREA * (current[..., 2:] - current[..., :2]).prod(
            -1
        )
        if wall == "thin":
            thicken_in_systole(layers, found, cell * torch.tensor([aspect, 1]), bool(boxed[found].all()))
        doubt = 1 - (1 - oddness) * (1 - vagueness) * (0.8 + 0.2 * chances) * (1 - _LENGTHENED_DOUBT * lengthened)
        masks = _masks(layers, found, region, images.shape)
        return Proposal(masks, found.numpy(), torch.where(found, doubt.clamp(0, 1), 1).numpy(), lengthened.numpy())


def _in_a_list(value: ArrayLike | None) -> np.ndarray | None:
    return None if value is None else np.asarray(value)[None]


def _agreed(layers: Tensor, found: Tensor, prompted: Tensor) -> tuple[Tensor, Tensor]:
    return agree(layers, found, prompted) if found.shape[1] > 1 else (layers, torch.zeros(found.shape))


def _region(windows: Tensor, slices: int, axis: float) -> Tensor:
    """The box round (windows, 4). For radial slices its middle is the axis, so that flipping it turns half a turn."""
    (left, top), (right, bottom) = windows[:, :2].amin(0).tolist(), windows[:, 2:].amax(0).tolist()
    if slices > 1:
        half = max(axis - left, right - axis)
        left, right = axis - half, axis + half
    return torch.tensor([left, top, right, bottom])


def _masks(layers: Tensor, found: Tensor, region: Tensor, shape: tuple[int, ...]) -> np.ndarray:
    masks = np.zeros(shape, np.uint8)
    within = torch.cat([region[:2].floor().clamp(min=0), region[2:].ceil().minimum(torch.tensor(shape[:1:-1]))])
    left, top, right, bottom = within.long().tolist()
    for frame in found.any(1).nonzero()[:, 0].tolist():
        some = found[frame].nonzero()[:, 0]
        flags = paste(layers[frame, some], region.expand(len(some), 4), within, (bottom - top, right - left)) > 0.5
        for index, (cavity, whole) in zip(some.tolist(), flags.numpy(), strict=True):
            masks[frame, index, top:bottom, left:right] = np.where(_largest(cavity), CAVITY, WALL) * _largest(whole)
    return masks


def _largest(flags: np.ndarray) -> np.ndarray:
    pieces, count = ndimage.label(flags)
    return flags if count < 2 else pieces == np.bincount(pieces[flags]).argmax()
