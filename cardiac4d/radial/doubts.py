"""What casts doubt on meshes that were fitted to masks."""

from collections.abc import Iterator

import numpy as np

from cardiac4d.core.radial_case import RadialCase
from cardiac4d.radial.angles import widest_gap_degrees
from cardiac4d.radial.ghd.fit import FrameFit

SAFE_GAP_DEGREES = 60  # between drawn slices: wider is warned of
_MOST_UNSEEN_DEGREES = 100  # round the ventricle's own axis; four slices through its middle leave about 55


def fit_doubts(case: RadialCase, keys: np.ndarray, fits: list[FrameFit]) -> Iterator[str]:
    """keys: (frames,), which were fitted from their own drawn masks alone."""
    sparse = keys & [widest_gap_degrees(drawn) > SAFE_GAP_DEGREES for drawn in case.drawn]
    if sparse.any():
        yield (
            f"The drawn slices of {named_frames(sparse)} are over {SAFE_GAP_DEGREES} degrees apart, so the volumes are "
            "rough; draw at least four, evenly spread."
        )
    if (grazed := ~sparse & [fit.unseen_degrees > _MOST_UNSEEN_DEGREES for fit in fits]).any():
        yield (
            f"The axis runs beside the cavity in {named_frames(grazed)}, and the drawn slices miss much of it, so the "
            "volumes are rough; draw more of the slices that cross it, or slice again through its middle."
        )
    if (poor := np.array([fit.is_poor for fit in fits])).any():
        yield (
            f"The mesh misses up to {max(fit.missed for fit in fits):.0%} of the masks' edges in {named_frames(poor)}; "
            "check that neighbouring slices agree before using the numbers."
        )
    if (cut_off := np.array([fit.cut_off for fit in fits])).any():
        yield f"The masks reach the picture's border in {named_frames(cut_off)}, so the volumes may be too small."


def named_frames(chosen: np.ndarray) -> str:
    """As "frame 3" or "frames 0-4, 7", from (frames,) flags."""
    starts, stops = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).T
    runs = (
        str(start) if stop == start + 1 else f"{start}-{stop - 1}" for start, stop in zip(starts, stops, strict=True)
    )
    return f"frame{'s' * int(chosen.sum() > 1)} {', '.join(runs)}"
