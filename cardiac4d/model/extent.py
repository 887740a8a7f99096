"""Where each ventricle begins and ends, and what it holds, from the areas of its contours.

Two frames say no more than the clinic reads from them: each slice with a contour counts whole. Through a beat the base
slides across the slices, and the frame at which each of them leaves the ventricle says where the valve was then.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cardiac4d.core.structures import LV, RV

# The base's descent is about this share of the ventricle's length, times the share that its middle slices lose of
# their area, give or take a share of the length. From the labels of ACDC's and M&Ms' training patients.
_DESCENT = {LV: (0.22, 0.04), RV: (0.4, 0.1)}
_SPREADS = np.array([0.2, 0.6, 1.0, 1.6, 2.4])  # the slices over which a contour fades: more where a valve is oblique
_WHOLE = 0.75  # of the next slice's area: the least that a slice wholly in the ventricle has
_DOUBT = 0.2  # of how much of a slice is in the ventricle
_INDEPENDENT_FRAMES = 15  # a network errs alike in neighbouring frames


@dataclass(frozen=True)
class Extent:
    """Each is (frames,), and heights are in slices from the first one's middle.

    base: the valve's height. highest, lowest: the range that the mesh's base must stay in, to agree with the slices.
    volume: in slices times the unit of area.
    """

    base: np.ndarray
    highest: np.ndarray
    lowest: np.ndarray
    volume: np.ndarray


def bridged(areas: np.ndarray) -> np.ndarray:
    """A beat's (frames, slices) areas, with those of a frame that has no contour taken from its neighbours."""
    frames, found = np.arange(len(areas)), areas.any(1)
    return np.stack([np.interp(frames, frames[found], one[found], period=len(areas)) for one in areas.T], 1)


def contraction(areas: np.ndarray) -> np.ndarray:
    """(frames,): the share of their largest area that the middle slices have lost, from (frames, slices) areas."""
    always = np.flatnonzero(np.mean(areas > 0, 0) >= np.mean(areas > 0, 0).max())
    middle = areas[:, always[1:] if len(always) > 2 else always].sum(1)
    return 1 - middle / middle.max()


def end_slices(areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(frames,) each: the first and the last slice with a contour. A frame with none has its smallest fellow's."""
    totals = areas.sum(1)
    present = np.where(totals[:, None] > 0, areas, areas[np.where(totals > 0, totals, np.inf).argmin()]) > 0
    return present.argmax(1), areas.shape[1] - 1 - present[:, ::-1].argmax(1)


def apex(areas: np.ndarray) -> np.ndarray:
    """(frames,), in slices: where the last two contours' areas would run out."""
    last, frames = end_slices(areas)[1], np.arange(len(areas))
    area, before = areas[frames, last], areas[frames, np.maximum(last - 1, 0)]
    return last + (area / np.maximum(before - area, 1e-6)).clip(0.3, 0.85)


def slice_sums(borders: Mapping[str, np.ndarray]) -> dict[str, Extent]:
    """From each border's (frames, slices) areas."""
    firsts = {border: end_slices(areas)[0].astype(float) for border, areas in borders.items()}
    return {border: Extent(first - 0.5, first - 1, first, borders[border].sum(1)) for border, first in firsts.items()}


def sliding_base(ventricle: str, borders: Mapping[str, np.ndarray], squeeze: np.ndarray) -> dict[str, Extent]:
    """The base descends in step with (frames,) `squeeze`; where it starts and how far it goes are posterior means.

    borders: the (frames, slices) areas of those that end at this base, the cavity's under the ventricle's name.
    """
    areas = borders[ventricle]
    first, last = end_slices(areas)
    if not first.any():  # the stack never shows the base, so its descent would be a guess
        return slice_sums(borders)
    whole = min(int(np.quantile(first, 0.9, method="higher")) + 1, int(np.median(last)))  # a slice that never leaves
    slices = np.arange(first.min() - 1, whole)
    shares = {
        border: np.pad(found, ((0, 0), (1, 0)))[:, slices + 1] / found[:, whole, None].clip(0.05 * found.max())
        for border, found in borders.items()
    }
    full = {border: np.quantile(found, 0.8, axis=0).clip(_WHOLE) for border, found in shares.items()}
    present = (shares[ventricle] / full[ventricle]).clip(0, 1)

    length, phase = np.median(last - first) + 1, squeeze / max(squeeze.max(), 1e-6)
    expected, deviation = length * squeeze.max() * _DESCENT[ventricle][0], length * _DESCENT[ventricle][1]
    starts = np.arange(slices[0] - 0.45, whole, 0.05, dtype=np.float32)
    descents = np.linspace(0, expected + 3 * deviation, 25, dtype=np.float32)
    chosen = np.linspace(0, len(areas) - 1, min(len(areas), 40)).round().astype(int)
    bases = starts[:, None, None] + descents[:, None] * phase[chosen].astype(np.float32)
    misfit = np.stack([np.square(_inside(slices, bases, spread) - present[chosen]).sum(-1) for spread in _SPREADS])
    cost = np.log1p(misfit / _DOUBT**2).mean(-1) * min(len(areas), _INDEPENDENT_FRAMES) / 2
    cost += np.square((descents - expected) / deviation) / 2
    posterior = np.exp(cost.min() - cost)
    posterior /= posterior.sum()

    base = posterior.sum((0, 2)) @ starts + posterior.sum((0, 1)) @ descents * phase
    spread = max(posterior.sum((1, 2)) @ _SPREADS, 1)
    inside, top = _inside(slices, base, spread), base - (spread - 1) / 2
    return {
        border: Extent(top, top - 0.7, top + 0.7, found[:, whole:].sum(1) + found[:, whole] * (inside @ full[border]))
        for border, found in borders.items()
    }


def leaving(areas: np.ndarray, extent: Extent) -> np.ndarray:
    """(frames, slices): the small contours at the base, which are cut short by the valve and are not of the wall."""
    shares = areas / np.roll(areas, -1, 1).clip(1)
    at_base = np.arange(areas.shape[1]) < extent.base[:, None] + 1
    return at_base & (shares < _WHOLE * np.quantile(shares, 0.8, axis=0).clip(_WHOLE, 1))


def _inside(slices: np.ndarray, bases: np.ndarray, spread: float) -> np.ndarray:
    """(..., slices): how much of each slice lies in the ventricle."""
    return (0.5 + (slices.astype(bases.dtype) - bases[..., None]) / np.float32(spread)).clip(0, 1)
