"""Proposals for one image, one frame or a whole study.

    segmenter = Segmenter()
    mask = segmenter.picture(image, box=(60, 40, 170, 200)).masks
    proposal = segmenter.study(case.images)
    worst_first = np.argsort(-proposal.doubt, axis=None)

The apex must be at the top. A box is (x0, y0, x1, y1) in pixels, a tenth wider on each side than the ventricle.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.radial.angles import axis_column
from cardiac4d.radial.scope.beat import (
    Contours,
    hold_to_the_tissue,
    join,
    lengthen_cut_frames,
    thicken_in_systole,
    trace,
)
from cardiac4d.radial.scope.config import BOX_MARGIN
from cardiac4d.radial.scope.locate import every_nth, locate
from cardiac4d.radial.scope.networks import EchoNetworks
from cardiac4d.radial.scope.windows import CONTEXT, bounds, grown, union

_MANY_FRAMES, _MANY_SLICES = 16, 19
_LEAST_AREA = 0.1  # of the box: a smaller outline is no ventricle
_LENGTHENED_DOUBT = 0.25  # of a slice whose length rests on the other frames


@dataclass(frozen=True)
class Proposal:
    """masks: shaped as the images, holding 0, CAVITY and WALL. The others have one value for each image.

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
        image: np.ndarray,
        box: ArrayLike | None = None,
        scribble: np.ndarray | None = None,
        *,
        wall: str = "thin",
        aspect: float = 1,
    ) -> Proposal:
        """One (rows, columns) image, by itself. See `study`."""
        return self.frame(image[None], _in_a_list(box), _in_a_list(scribble), wall=wall, aspect=aspect)[0]

    def frame(
        self,
        images: np.ndarray,
        boxes: ArrayLike | None = None,
        scribbles: np.ndarray | None = None,
        *,
        wall: str = "thin",
        aspect: float = 1,
    ) -> Proposal:
        """One frame's (slices, rows, columns) images. See `study`."""
        return self.study(images[None], _in_a_list(boxes), _in_a_list(scribbles), wall=wall, aspect=aspect)[0]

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
        """images: (frames, slices, rows, columns), uint8, over half a turn; black where an image is missing.

        boxes: (frames, slices, 4), NaN where there is none. scribbles: flags shaped as the images, set along the wall.
        wall: one of WALLS. aspect: a pixel's width over its height.
        """
        aspect = float(aspect)  # numpy's would make tensors of double precision
        pixels = torch.from_numpy(np.require(images, np.uint8, ["C", "W"]))
        none = torch.full((*images.shape[:2], 4), torch.nan)
        given = none if boxes is None else torch.tensor(np.asarray(boxes, np.float32))
        strokes = None if scribbles is None else torch.from_numpy(scribbles.astype(bool))
        extent = torch.tensor([0.0, 0, *images.shape[:1:-1]])
        scribbled = none if strokes is None else bounds(strokes, extent)
        boxed = given[..., 0].isfinite()
        progress(0, "Looking for the ventricle")
        axis = axis_column(images)
        prompted = boxed | scribbled[..., 0].isfinite()
        # The beat is smooth in angle and in time, so in a long study the networks need not see every image.
        sparse = not prompted.any() and len(images) >= _MANY_FRAMES and images.shape[1] >= _MANY_SLICES
        sampled = every_nth(boxed.shape, 4 if sparse else 1)
        found, presence, current = locate(self.networks, pixels, sampled, given, scribbled, aspect, axis)
        if not (found & sampled).any():
            found[:] = False
            return Proposal(np.zeros(images.shape, np.uint8), found.numpy(), np.ones(found.shape), found.numpy())

        def outline(seen: Tensor, trusted: Tensor, passes: int, start: float) -> tuple[Contours, Tensor]:
            maps = []
            for frame in seen.any(1).nonzero()[:, 0].tolist():
                progress(start + 0.35 * frame / len(images), "Outlining the ventricle")
                some = frame, seen[frame]
                drawn = None if strokes is None else strokes[some].byte() * 255
                maps.append(
                    self.networks.outline(pixels[some], current[some], trusted[some], drawn, wall, aspect, passes)
                )
            return join(*trace(torch.cat(maps), grown(current[seen], CONTEXT), seen, axis + 0.5), seen, prompted)

        # A first outline frames the ventricle better than the detector, or than a box that the image's edge cut.
        settled = torch.cat([given[..., :2].abs(), (given[..., 2:] - extent[2:] + 0.5).abs()], -1) > 0.75
        lengthened = torch.zeros_like(found)
        if not settled[found].all():
            first = outline(found & sampled, settled.all(-1), 1, 0.2)[0]
            tight, lengthened = lengthen_cut_frames(first.bounds, found & ~prompted)
            outlined = grown(tight, 1 + 2 * BOX_MARGIN)
            outlined = torch.where(boxed[..., None], union(outlined, given), outlined)
            current = torch.where(settled | _too_small(first, current)[..., None], current, outlined)
        seen = found & every_nth(found.shape, 2 if sparse else 1)
        contours, doubt = outline(seen, boxed | lengthened, 1 if sparse else 2, 0.55)

        found &= seen.any(1, keepdim=True) & ~_too_small(contours, current)
        if len(images) >= _MANY_FRAMES and found.any() and not prompted.any():
            contours = hold_to_the_tissue(contours, pixels, found, doubt)
        if wall == "thin":
            contours = thicken_in_systole(contours, found, aspect, bool(boxed[found].all()))
        doubt = 1 - (1 - doubt) * (0.8 + 0.2 * presence) * (1 - _LENGTHENED_DOUBT * lengthened)
        masks = contours.masks(found, images.shape)
        return Proposal(masks, found.numpy(), torch.where(found, doubt.clamp(0, 1), 1).numpy(), lengthened.numpy())


def _in_a_list(value: ArrayLike | None) -> np.ndarray | None:
    return None if value is None else np.asarray(value)[None]


def _too_small(contours: Contours, boxes: Tensor) -> Tensor:
    return ~(contours.areas[..., 1] > _LEAST_AREA * (boxes[..., 2:] - boxes[..., :2]).prod(-1))
