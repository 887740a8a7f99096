"""Which label is which. Data sets number them differently, so it is told from the anatomy."""

from itertools import permutations

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.structures import STRUCTURES

LV, WALL, RV = (STRUCTURES[key].label for key in ("lv", "myo", "rv"))

_ENCLOSED = 0.7  # of a cavity's border: the wall has nearly all of the LV's, and under half of the RV's
_COINCIDING = 0.5  # of a label's voxels


def renumbered(labels: np.ndarray, found: np.ndarray | None, frame: int) -> np.ndarray:
    """One frame's (slices, rows, columns), from any order of 1, 2 and 3 to ours. found: the network's, if any."""
    values = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    meanings = _by_the_wall(labels, values) or _by_the_network(labels, values, found)
    if not meanings:
        raise Refusal(
            f"The labels of frame {frame} cannot be told apart, since no wall surrounds a cavity: "
            "label both the left ventricle and its myocardium."
        )
    return np.array([meanings.get(value, 0) for value in range(4)], np.uint8)[labels]


def _by_the_wall(labels: np.ndarray, values: np.ndarray) -> dict[int, int] | None:
    borders = np.zeros((4, 4))
    for one, other in ((labels[:, 1:], labels[:, :-1]), (labels[:, :, 1:], labels[:, :, :-1])):
        edge = one != other
        np.add.at(borders, (one[edge], other[edge]), 1)
    borders = borders + borders.T
    shares = borders / borders.sum(1, keepdims=True).clip(1)
    pairs = [pair for pair in permutations(values, 2) if shares[pair] > _ENCLOSED]
    if len(pairs) != 1:
        return None
    return dict.fromkeys(values, RV) | dict(zip(pairs[0], (LV, WALL), strict=True))


def _by_the_network(labels: np.ndarray, values: np.ndarray, found: np.ndarray | None) -> dict[int, int] | None:
    if found is None:
        return None
    meanings = {}
    for value in values:
        counts = np.bincount(found[labels == value], minlength=4)
        meanings[value] = int(counts[1:].argmax()) + 1
        if counts[meanings[value]] < _COINCIDING * counts.sum():
            return None
        # A filled epicardium lies mostly on the cavity too.
        if meanings[value] == LV and counts[WALL] > _COINCIDING * np.count_nonzero(found == WALL):
            return None
    return meanings if len(set(meanings.values())) == len(meanings) else None
