"""The even grid of slices that parallel loops lie on."""

from collections import Counter
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.io.dicom.loops import SAME_PLANE_MM, Loop, series_of
from cardiac4d.io.limits import check_size

ON_GRID = 0.15  # of the spacing


@dataclass(frozen=True)
class Placement:
    """slices: each one's loops (none for a gap), in order along the normal. left_out: the others, with why."""

    slices: list[list[Loop]]
    first_mm: float
    spacing_mm: float
    left_out: list[tuple[list[Loop], str]]
    warnings: list[str]


def place_slices(stack: list[Loop], normal: np.ndarray) -> Placement:
    """A loop that is off the grid stands in for the nearest slice, if that has none of its own."""
    heights = heights_of(stack, normal)
    steps = grid_steps(heights)
    index = steps.round().astype(int)
    on_grid = np.abs(steps - index) < ON_GRID
    whole = np.array([len(loop) for loop in stack]) >= min(2, max(map(len, stack)))
    kept = on_grid | (whole & ~np.isin(index, index[on_grid]))
    between = ~kept
    apart = kept & _far_from_the_rest(stack, index, kept)
    kept &= ~apart
    on_grid &= kept
    planes = len(set(index[on_grid]))
    if planes < 2 or planes < len(set(index[kept])) / 2 or planes < 3 * count_planes(heights[between & whole]):
        raise Refusal("The slices are not evenly spaced: choose the series of one short-axis stack with --series.")
    index -= index[kept].min()
    check_size(1, index[kept].max() + 1)
    slices: list[list[Loop]] = [[] for _ in range(index[kept].max() + 1)]
    for i in np.flatnonzero(kept):
        slices[index[i]].append(stack[i])
    spacing, first = np.polyfit(index[on_grid], heights[on_grid], 1)
    extra, far = ([stack[i] for i in np.flatnonzero(which)] for which in (between, apart))
    warnings = [f"A cine that lies between the stack's slices was left out: {series_of(extra)}."] if extra else []
    if far:
        warnings.append(Doubt(f"A cine far from the stack's other slices was left out: {series_of(far)}."))
    left_out = [(extra, "between the stack's slices"), (far, "far from the stack's other slices")]
    return Placement(slices, first, spacing, left_out, warnings)


def grid_steps(heights: np.ndarray) -> np.ndarray:
    """Each height in steps of the grid that has the most planes and the fewest holes. Whole numbers are on it."""
    ordered = np.sort(heights)
    planes = ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLANE_MM]
    gaps = Counter(gap for lag in (1, 2, 3) for gap in (planes[lag:] - planes[:-lag]).round(2))
    best, most = (planes[0], 1.0), -np.inf
    for spacing in (median_low(np.diff(planes)), *(gap for gap, _ in gaps.most_common(8))):
        for anchor in planes[:: len(planes) // 32 + 1]:
            steps = (planes - anchor) / spacing
            taken = np.unique(steps.round()[np.abs(steps - steps.round()) < ON_GRID])
            if (merit := len(taken) - (np.diff(taken) - 1).clip(max=2).sum()) > most:
                best, most = (anchor, spacing), merit
            if most == len(planes):
                break
    return (heights - best[0]) / best[1]


def heights_of(loops: list[Loop], normal: np.ndarray) -> np.ndarray:
    """Taken at the pictures' centres, which a slight tilt leaves in place."""
    return np.array([loop[0].centre for loop in loops]) @ normal


def count_planes(heights: np.ndarray) -> int:
    return int((np.diff(np.sort(heights), prepend=-np.inf) > SAME_PLANE_MM).sum())


def _far_from_the_rest(stack: list[Loop], index: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The few loops, of other series, that lie three or more slices beyond the stack, such as a cine of a valve."""
    taken = np.unique(index[kept])
    run = max(np.split(taken, np.flatnonzero(np.diff(taken) > 2) + 1), key=len)
    inside = np.isin(index, run)
    own = {loop[0].series for loop, within in zip(stack, inside, strict=True) if within}
    foreign = np.array([loop[0].series not in own or len(loop) == 1 for loop in stack])
    return ~inside & foreign & (len(run) >= 0.8 * len(taken))
