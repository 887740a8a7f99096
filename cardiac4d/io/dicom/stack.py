"""Which loops make up a stack, the even grid that they lie on, and which stack is most like a short-axis cine."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain, combinations
from statistics import median_low

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.io.dicom.loops import SAME_PLANE_MM, Loop, is_gated, is_remnant, numbers_of, series_of
from cardiac4d.io.reading import check_size

Stack = list[Loop]

ON_GRID = 0.15  # of the spacing


@dataclass(frozen=True)
class Placement:
    """slices: each one's loops (none for a gap), in order along the normal. left_out: the others, with why."""

    slices: list[list[Loop]]
    first_mm: float
    spacing_mm: float
    left_out: list[tuple[list[Loop], str]]
    warnings: list[str]


def place_slices(stack: Stack, normal: np.ndarray) -> Placement:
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
    """Taken at the images' centres, which a slight tilt leaves in place."""
    return np.array([loop[0].centre for loop in loops]) @ normal


def count_planes(heights: np.ndarray) -> int:
    return int((np.diff(np.sort(heights), prepend=-np.inf) > SAME_PLANE_MM).sum())


def _far_from_the_rest(stack: Stack, index: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The few loops, of other series, that lie three or more slices beyond the stack, such as a cine of a valve."""
    taken = np.unique(index[kept])
    run = max(np.split(taken, np.flatnonzero(np.diff(taken) > 2) + 1), key=len)
    inside = np.isin(index, run)
    own = {loop[0].series for loop, within in zip(stack, inside, strict=True) if within}
    foreign = np.array([loop[0].series not in own or len(loop) == 1 for loop in stack])
    return ~inside & foreign & (len(run) >= 0.8 * len(taken))


_USUAL_LONG_AXIS = np.array([0.68, -0.6, -0.42])  # LPS
_PARALLEL_DEGREES, _TILTED_DEGREES = 2, 6


def find_stacks(loops: list[Loop]) -> list[Stack]:
    """Parallel loops of one study and protocol, on one grid. A long-axis cine is a stack of one plane."""
    gated_series = {loop[0].series for loop in loops if is_gated(loop)}
    kinds: dict[tuple, list[Stack]] = defaultdict(list)
    for loop in loops:
        first = loop[0]
        stacks = kinds[first.series.study, first.protocol.signature, first.series in gated_series or is_remnant(loop)]
        for stack in stacks:
            if _alike(stack, [loop], _PARALLEL_DEGREES):
                stack.append(loop)
                break
        else:
            stacks.append([loop])
    return [part for stacks in kinds.values() for stack in _with_tilted_slices(stacks) for part in _by_grid(stack)]


def whole_series_in(stack: Stack) -> list[Stack]:
    """The series that are nearly the whole stack by themselves, where it has several. The latest comes first."""
    series = defaultdict(list)
    for loop in stack:
        series[loop[0].series.number].append(loop)
    least = max(3, 0.75 * planes_in(stack))
    return [loops for loops in reversed(series.values()) if len(series) > 1 and planes_in(loops) >= least]


def merit(stack: Stack, views: list[np.ndarray]) -> tuple:
    """views: the normals of the exam's single-plane cines."""
    protocol, planes = stack[0][0].protocol, planes_in(stack)
    votes = max(short_axis_votes(stack, views), 0)
    latest = max((loop[0].acquired, loop[0].series.number) for loop in stack)
    likely = any(map(is_gated, stack)), planes > 3, votes > 0, not protocol.unlikely
    weight = (1 + votes) * (1 + protocol.original)  # a stack that the scanner derived can have more slices
    return *likely, planes * weight, protocol.original, protocol.undistorted, frames_in(stack), latest


def short_axis_votes(stack: Stack, views: list[np.ndarray]) -> int:
    """One each for: the usual direction, a right angle to two different long-axis views, and its description."""
    normal = normal_of(stack)
    across = [view for view in views if degrees_between(view, normal) > 75][:32]
    planned = np.abs(normal).max() < 0.999 and any(degrees_between(*pair) > 20 for pair in combinations(across, 2))
    return (degrees_between(normal, _USUAL_LONG_AXIS) < 40) + int(planned) + stack[0][0].protocol.view


def normal_of(stack: Stack) -> np.ndarray:
    return stack[0][0].normal


def planes_in(stack: Stack) -> int:
    return count_planes(heights_of(stack, normal_of(stack)))


def frames_in(stack: Stack) -> int:
    return median_low(len({image.trigger_ms for image in loop}) if is_gated(loop) else len(loop) for loop in stack)


def degrees_between(normal: np.ndarray, other: np.ndarray) -> float:
    return float(np.degrees(np.arccos(min(abs(normal @ other), 1))))


def _alike(stack: Stack, other: Stack, degrees: float) -> bool:
    parallel = degrees_between(normal_of(stack), normal_of(other)) < degrees
    return parallel and stack[0][0].protocol.matches(other[0][0].protocol)


def _with_tilted_slices(stacks: list[Stack]) -> list[Stack]:
    """Slices at a slight tilt join the stack where it lacks them: beyond an end, or in a gap."""
    joined, rest = [], sorted(stacks, key=len, reverse=True)
    while rest:
        stack = rest.pop(0)
        joined.append(stack)
        near = [other for other in rest if _alike(stack, other, _TILTED_DEGREES)]
        if not near or planes_in(pooled := list(chain(stack, *near))) < 3:
            continue
        # Slices that were scanned before or after all of it may be the same heart, planned again between its own.
        numbers = numbers_of(stack)
        mingled = any(numbers[0] <= loop[0].series.number <= numbers[-1] for loop in chain(*near))
        spacing = _spacing_of(pooled if mingled or planes_in(stack) < 3 else stack)
        while beside := next((other for other in near if 0.6 < _distance(stack, other) / spacing < 1.4), None):
            stack += beside
            rest = [other for other in rest if other is not beside]
    return joined


def _spacing_of(stack: Stack) -> float:
    heights = heights_of(stack, normal_of(stack))
    return np.ptp(heights) / np.ptp(grid_steps(heights))


def _distance(stack: Stack, other: Stack) -> float:
    """Between their nearest slices."""
    normal = normal_of(stack)
    return np.abs(heights_of(other, normal)[:, None] - heights_of(stack, normal)).min()


def _by_grid(stack: Stack) -> list[Stack]:
    """A stack that was planned again, with another start or spacing, is another stack."""
    heights = heights_of(stack, normal_of(stack))
    if count_planes(heights) < 7:
        return [stack]
    steps = grid_steps(heights)
    off = np.abs(steps - steps.round()) >= ON_GRID
    if count_planes(heights[off & np.isin(steps.round(), steps[~off].round())]) < 3:
        return [stack]
    series = [loop[0].series for loop in stack]
    for one in set(series) if len(set(series)) > 1 else ():
        own = np.array([other == one for other in series])
        off[own] = off[own].mean() >= 0.5
    if off.all() or not off.any():
        return [stack]
    return [[stack[i] for i in np.flatnonzero(~off)], *_by_grid([stack[i] for i in np.flatnonzero(off)])]
