"""SCOPE-Net's proposals for an annotation. Only the worker runs these, since they load torch."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.feecho4d import IMAGES, find_images, read_case, read_image, write_case
from cardiac4d.radial.ghd.fit import fill_angles, fit_frame
from cardiac4d.radial.pipeline import ProposedCase, propose_masks
from cardiac4d.radial.scope.segmenter import Segmenter
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.proposals import Proposals, scribble_flags


def propose_case(
    volume: ImageSequence, out: Path, name: str, weights: Path | None, progress: Progress = no_progress
) -> None:
    """Write the volume as a new case in `out`, cut about the network's axis and with its proposals."""
    proposed = propose_masks(volume, weights=weights, progress=progress)
    write_case(replace(proposed.slices, name=name), out)
    annotation = Annotation(out)
    annotation.propose(_on_every_slice(proposed, 0))
    if annotation.save_error:
        raise annotation.save_error


def propose_frames(
    folder: Path, frame: int | None, weights: Path | None, progress: Progress = no_progress
) -> Proposals:
    """For one frame of a case, or with None for all."""
    case = read_case(folder, masks=False) if frame is None else _one_frame(folder, frame)
    return _on_every_slice(propose_masks(case, weights=weights, progress=progress), frame or 0)


def propose_image(
    image: np.ndarray,
    place: list[int],
    aspect: float,
    weights: Path | None,
    box: list[float] | None = None,
    scribble: list[list[float]] | None = None,
) -> Proposals:
    segmenter, flags = Segmenter(weights), scribble_flags(scribble, image.shape) if scribble else None
    proposal, networks = segmenter.picture(image, box, flags, aspect=aspect), segmenter.networks
    if not proposal.found:
        raise Refusal(
            f"No left ventricle was found in this {'box' if box else 'image'}, so nothing is proposed; check that the "
            "apex is at the top, or draw the wall yourself."
        )
    doubts, digest = np.array([proposal.doubt]), networks.weights["sha256"]
    return Proposals(np.array([place]), proposal.masks[None], doubts, digest, networks.device.description)


def _on_every_slice(proposed: ProposedCase, first_frame: int) -> Proposals:
    """The mesh's section stands in for an outline that disagreed with it, and is doubted more."""
    masks, kept, grid = proposed.case.masks, proposed.case.drawn, proposed.case.grid
    assert masks is not None
    found = np.isfinite(proposed.doubt)
    for frame in np.flatnonzero(kept.any(axis=1) & ~kept.all(axis=1)):
        fit = fit_frame(masks[frame], kept[frame], grid)
        masks[frame] = fill_angles(masks[frame], kept[frame], grid, fit) * found[frame, :, None, None]
    doubts = np.nan_to_num(np.where(kept, proposed.doubt, (1 + proposed.doubt) / 2), nan=1).ravel()
    places = np.argwhere(np.ones_like(kept)) + np.array([first_frame, 0])
    return Proposals(places, masks.reshape(-1, *masks.shape[2:]), doubts, proposed.weights["sha256"], proposed.device)


def _one_frame(folder: Path, frame: int) -> RadialCase:
    case = read_case(folder, images=False, masks=False)
    images = np.zeros((1, *case.images.shape[1:]), np.uint8)
    for (its_frame, index), path in find_images(folder / IMAGES).items():
        if its_frame == frame:
            if (image := read_image(path)).shape != images.shape[2:]:
                raise Refusal(f"{path.name} is not the size of the case's other images: save it at that size.")
            images[0, index] = image
    return replace(case, images=images, drawn=case.drawn[:1], times_ms=None, ed_frame=None, es_frame=None)
