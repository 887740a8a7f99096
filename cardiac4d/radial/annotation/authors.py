"""Who made each mask of a case, and which of the network's give way to the annotator's."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from cardiac4d.io.feecho4d.pictures import Place
from cardiac4d.radial.angles import widest_gap_degrees
from cardiac4d.radial.annotation.marks import Mark
from cardiac4d.radial.case import CAVITY, RadialCase
from cardiac4d.radial.reconstruct import KEY_GAP_DEGREES

_REACH_DEGREES = 25  # of a drawn contour: four of them, evenly spread, leave no proposal
_SAME_PHASE = 0.1  # of the beat


class Author(IntEnum):
    NOBODY = 0
    PROPOSED = 1
    ACCEPTED = 2
    DRAWN = 3


def author(has_mask: bool, mark: Mark | None) -> Author:
    if mark:
        return Author.ACCEPTED if mark.accepted else Author.PROPOSED
    return Author.DRAWN if has_mask else Author.NOBODY


def authors_of(has_mask: np.ndarray, marks: Mapping[Place, Mark]) -> np.ndarray:
    """(frames, slices) of `Author`."""
    authors = has_mask * int(Author.DRAWN)
    for place, mark in marks.items():
        authors[place] = author(True, mark)
    return authors


def slices_in_use(authors: np.ndarray) -> np.ndarray:
    """Of one frame's (slices,): all but the proposals near a drawn contour, which would outvote it."""
    half_turn = len(authors) - 1
    apart = np.abs(np.arange(len(authors))[:, None] - np.flatnonzero(authors == Author.DRAWN))
    overruled = (np.minimum(apart, half_turn - apart) * 180 <= _REACH_DEGREES * half_turn).any(axis=1)
    overruled[-1] |= authors[0] == Author.ACCEPTED
    return (authors > Author.PROPOSED) | ((authors == Author.PROPOSED) & ~overruled)


def masks_in_use(case: RadialCase, authors: np.ndarray) -> np.ndarray:
    """(frames, slices). Once a contour is checked, proposals count only in checked frames and at ED and ES.

    The other frames are then tracked from those. Left as proposed, they would ignore every correction, and one of
    them would take over as ED or ES.
    """
    used, checked = np.array([*map(slices_in_use, authors)]), authors > Author.PROPOSED
    covered = _covered(used)
    if not checked.any() or len(covered) < 2 or not (authors == Author.PROPOSED).any():
        return used
    assert case.masks is not None
    frames, sizes = checked.sum(axis=1) > 0, _sizes(case.masks, authors, covered)
    for marked, extreme in ((case.ed_frame, covered[np.argmax(sizes)]), (case.es_frame, covered[np.argmin(sizes)])):
        apart = np.abs(_covered(checked) - extreme)
        if marked is not None:
            frames[marked] = True
        elif not (np.minimum(apart, case.frames - apart) <= _SAME_PHASE * case.frames).any():
            frames[extreme] = True
    return used & frames[:, None]


def _sizes(masks: np.ndarray, authors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Of these frames' cavities, as ratios. The network's masks decide, so no correction moves ED or ES."""
    drawn = authors[frames] == Author.DRAWN
    networks = (authors[frames] != Author.NOBODY) & ~drawn
    squared_widths = [np.square((masks[frame] == CAVITY).sum(axis=2)).sum(axis=1) for frame in frames]
    sizes = np.ma.array(squared_widths, mask=~np.where(networks.any(axis=1, keepdims=True), networks, drawn))
    return (sizes / sizes.mean(axis=0)).mean(axis=1)  # by angle first, since frames may lack different ones


def _covered(flags: np.ndarray) -> np.ndarray:
    """The frames whose flagged slices go round the axis."""
    return np.flatnonzero([widest_gap_degrees(row) <= KEY_GAP_DEGREES for row in flags])
