"""Fitting the frames that a user has labelled, and carrying those corrections through the rest of the cycle."""

import numpy as np
import torch
from torch import Tensor

from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import ENDOCARDIUM, EPICARDIUM, RV_BORDER
from cardiac4d.tetheart.reference import Reference
from cardiac4d.tetheart.refine import onto_contours

_ROUNDS = 8  # a stray brush stroke misleads the first stretch, and the pulls must undo that


def follow_labels(reference: Reference, points: list[Tensor], labelled: dict[int, ContourStack]) -> list[Tensor]:
    """New (frames, vertices, 3) points for each mesh."""
    frames = sorted(labelled)
    starts = [
        [surface.points for surface in reference.cage.surfaces]  # it was built from its labels
        if frame == reference.frame
        else _stretched(reference, [part[frame] for part in points], labelled[frame])
        for frame in frames
    ]
    fitted = [torch.stack(parts) for parts in zip(*starts, strict=True)]
    for _ in range(_ROUNDS):
        fitted = onto_contours(reference, fitted, [labelled[frame] for frame in frames])
    shares = torch.from_numpy(_shares(reference.lv_volumes(points[0]).cpu().numpy(), frames)).to(points[0])
    return [part + torch.tensordot(shares, fit - part[frames], 1) for part, fit in zip(points, fitted, strict=True)]


def _stretched(reference: Reference, points: list[Tensor], labelled: ContourStack) -> list[Tensor]:
    """Each mesh's (vertices, 3) points, with each border stretched to the box round its labels.

    A whole slice that is added or rubbed out lies further than a pull reaches.
    """
    lv, wall, rv = points

    def stretch(moving: Tensor, outline: Tensor, border: int) -> Tensor:
        if not labelled.volumes[border]:
            return moving
        (low, high), (new_low, new_high) = outline.aminmax(dim=0), labelled.bounds(border)
        return new_low + (moving - low) * (new_high - new_low) / (high - low)

    wall = stretch(wall, lv, ENDOCARDIUM).lerp(stretch(wall, wall, EPICARDIUM), reference.outer[:, None])
    return [stretch(lv, lv, ENDOCARDIUM), wall, stretch(rv, rv, RV_BORDER)]


def _shares(volumes: np.ndarray, labelled: list[int]) -> np.ndarray:
    """(frames, labelled): how much of each correction each frame takes, going by how far the ventricle has emptied.

    The fullest and emptiest frames stay as they are unless they are labelled, or are much like a frame that is:
    the user has seen them and left them.
    """
    steps = np.abs(volumes - np.roll(volumes, 1)) + 1e-3 * np.ptp(volumes) + 1e-9
    phases, period = steps.cumsum(), steps.sum()
    apart = np.abs((phases[:, None] - phases[labelled] + period / 2) % period - period / 2).min(1)
    kept = [frame for frame in (volumes.argmax(), volumes.argmin()) if apart[frame] > 0.05 * period]
    anchors = phases[[*labelled, *kept]]
    return np.stack(
        [np.interp(phases, anchors, one, period=period) for one in np.eye(len(anchors))[: len(labelled)]], 1
    )
