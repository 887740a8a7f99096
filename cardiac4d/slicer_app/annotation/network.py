"""SCOPE-Net at the annotator's service. This imports torch, so only the worker imports it."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.feecho4d import read_case
from cardiac4d.io.feecho4d.pictures import IMAGES, find_pictures, read_image
from cardiac4d.radial.ghd.fit import fill_angles, fit_frame
from cardiac4d.radial.scope.networks import EchoNetworks, describe_weights
from cardiac4d.radial.scope.propose import with_proposal
from cardiac4d.radial.scope.segmenter import Segmenter
from cardiac4d.slicer_app.annotation.proposals import Proposals, scribble_flags

_NO_VENTRICLE = (
    "No left ventricle was found in this {}, so nothing is proposed; check that the apex is at the top, or draw the "
    "wall yourself."
)


class Network:
    """weights: a folder that `cardiac4d train` wrote, or None for those shipped. They stay loaded between jobs."""

    def __init__(self, weights: str | None) -> None:
        folder = Path(weights) if weights else None
        self.segmenter = Segmenter(folder)
        self.digest = _digest(folder, self.segmenter.networks)

    def on_picture(
        self,
        picture: np.ndarray,
        place: list[int],
        aspect: float,
        box: list[float] | None = None,
        scribble: list[list[float]] | None = None,
    ) -> Proposals:
        flags = scribble_flags(scribble, picture.shape) if scribble else None
        proposal = self.segmenter.picture(picture, box, flags, aspect=aspect)
        if not proposal.found:
            raise Refusal(_NO_VENTRICLE.format("box" if box else "picture"))
        return self._proposals(np.array([place]), proposal.masks[None], np.array([proposal.doubt]))

    def on_case(self, folder: Path, frame: int | None = None, progress: Progress = no_progress) -> Proposals:
        """One frame, or all. As in `cardiac4d echo`, the mesh's section replaces a slice that disagrees with it."""
        case = read_case(folder, masks=False) if frame is None else _one_frame(folder, frame)
        proposal = self.segmenter.study(case.images, aspect=case.pixel_mm[0] / case.pixel_mm[1], progress=progress)
        if not (proposal.found.mean(axis=1) > 0.5).any():
            raise Refusal(_NO_VENTRICLE.format("study" if frame is None else "frame"))
        agreed = with_proposal(case, proposal)
        masks, kept = agreed.masks, agreed.drawn
        assert masks is not None
        for index in np.flatnonzero(kept.any(axis=1) & ~kept.all(axis=1)):
            fit = fit_frame(masks[index], kept[index], case.grid)
            masks[index] = fill_angles(masks[index], kept[index], case.grid, fit) * proposal.found[index, :, None, None]
        doubts = np.where(kept, proposal.doubt, (1 + proposal.doubt) / 2)
        places = np.argwhere(np.ones_like(kept)) + np.array([frame or 0, 0])
        return self._proposals(places, masks.reshape(-1, *masks.shape[2:]), doubts.ravel())

    def _proposals(self, places: np.ndarray, masks: np.ndarray, doubts: np.ndarray) -> Proposals:
        return Proposals(places, masks, doubts, self.digest, self.segmenter.networks.device_description)


@lru_cache(maxsize=1)
def _digest(folder: Path | None, loaded: EchoNetworks) -> str:
    """Taken again only when the networks have been loaded again."""
    return describe_weights(folder)["sha256"]


def _one_frame(folder: Path, frame: int) -> RadialCase:
    case = read_case(folder, images=False, masks=False)
    images = np.zeros((1, *case.images.shape[1:]), np.uint8)
    for (its_frame, index), path in find_pictures(folder / IMAGES).items():
        if its_frame == frame:
            if (picture := read_image(path)).shape != images.shape[2:]:
                raise Refusal(f"{path.name} is not the size of the case's other pictures: save it at that size.")
            images[0, index] = picture
    return replace(case, images=images, drawn=case.drawn[:1], times_ms=None, ed_frame=None, es_frame=None)
