"""One corrected contour among 36 that a machine made would be outvoted, so its neighbours give way to it."""

import numpy as np

from cardiac4d.radial.angles import widest_gap_degrees

_REACH_DEGREES = 25  # four corrections, evenly spread, leave nothing else
_HARMLESS_GAP_DEGREES = 60


def overruled(corrected: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of a frame's (slices,) others, those near a corrected one. None, if that would leave a side of the wall open."""
    half_turn = len(corrected) - 1
    apart = np.abs(np.arange(len(corrected))[:, None] - np.flatnonzero(corrected))
    near = others & (np.minimum(apart, half_turn - apart) * 180 <= _REACH_DEGREES * half_turn).any(axis=1)
    before, after = (widest_gap_degrees(corrected | kept) for kept in (others, others & ~near))
    return near & (after <= max(before, _HARMLESS_GAP_DEGREES))
