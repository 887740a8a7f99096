"""Which of an exam's loops make up stacks, and which stack is most like a short-axis cine."""

from collections import defaultdict
from itertools import chain, combinations
from statistics import median_low

import numpy as np

from cardiac4d.io.dicom.loops import Loop, is_gated, is_remnant, numbers_of
from cardiac4d.io.dicom.placing import ON_GRID, count_planes, grid_steps, heights_of

Stack = list[Loop]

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
    series = list(_by_series(stack).values())
    least = max(3, 0.75 * planes_in(stack))
    return [loops for loops in reversed(series) if len(series) > 1 and planes_in(loops) >= least]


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


def _by_series(stack: Stack) -> dict[int, Stack]:
    series = defaultdict(list)
    for loop in stack:
        series[loop[0].series.number].append(loop)
    return series
