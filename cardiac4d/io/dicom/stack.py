"""Which of an exam's images make up the short-axis stack, and the slice that each belongs to."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median_low

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.io.dicom.images import Image

# The images of one plane in one series, by trigger time.
Loop = list[Image]

_USUAL_LONG_AXIS = np.array([0.68, -0.6, -0.42])  # LPS
_LONGEST_BEAT_MS = 3000
_SAME_PLANE_MM = 0.5


def choose_stack(images: list[Image]) -> tuple[list[Loop], list[str]]:
    """The parallel loops that are most like a short-axis cine, and warnings of rivals that were passed over."""
    loops = _loops(images)
    cine_series = {loop[0].series for loop in loops if len(loop) > 1}
    if not cine_series:
        raise Refusal("Every DICOM slice has a single frame: give the folder that holds the short-axis cine.")
    # A lone image is a scout, unless it is all that is left of a loop.
    loops = [loop for loop in loops if loop[0].series in cine_series or loop[0].stated_phases > 1]
    if len({image.study for loop in loops for image in loop}) > 1:
        raise Refusal("The folder holds cines of more than one patient or study: give a folder with only one.")
    stacks: list[list[Loop]] = []
    for loop in loops:
        for stack in stacks:
            if stack[0][0].protocol == loop[0].protocol and _degrees_between(stack[0][0].normal, loop[0].normal) < 2:
                stack.append(loop)
                break
        else:
            stacks.append([loop])
    best, *others = sorted(stacks, key=_merit, reverse=True)
    rivals = [
        stack for stack in others if _planes(stack) > 2 or _degrees_between(stack[0][0].normal, best[0][0].normal) < 15
    ]
    return best, [
        f"The stack was read from {series_of(best)}; to use {series_of(stack)} instead, give a folder with only that."
        for stack in rivals
    ]


def place_slices(stack: list[Loop], normal: np.ndarray) -> tuple[list[list[Loop]], float, float, list[str]]:
    """Each slice's loops (none for a gap) in order along the normal, the first's height, the spacing, and warnings."""
    heights = _heights(stack, normal)
    gaps = [gap for gap in np.diff(np.sort(heights)) if gap > _SAME_PLANE_MM]
    if not gaps:
        raise Refusal("The DICOM cines are single slices: give the folder that holds the whole short-axis stack.")
    steps = (heights - heights[:, None]) / median_low(gaps)
    on_grid = np.abs(steps - steps.round()) < 0.15
    anchor = on_grid.sum(1).argmax()
    kept, index = on_grid[anchor], steps[anchor].round().astype(int)
    strays = heights[~kept]
    if kept.mean() < 0.75 or (strays < heights[kept].min()).any() or (strays > heights[kept].max()).any():
        raise Refusal("The slices are not evenly spaced: give a folder with only the short-axis stack.")
    index -= index[kept].min()
    slices = [[stack[i] for i in np.flatnonzero(kept & (index == n))] for n in range(index[kept].max() + 1)]
    spacing, first = np.polyfit(index[kept], heights[kept], 1)
    extra = [stack[i] for i in np.flatnonzero(~kept)]
    warnings = [f"A cine that lies between the stack's slices was left out: {series_of(extra)}."] if extra else []
    return slices, first, spacing, warnings


def is_gated(loop: Loop) -> bool:
    """Whether its trigger times run through one beat."""
    return 0 < loop[-1].trigger_ms - loop[0].trigger_ms < _LONGEST_BEAT_MS


def series_of(loops: Iterable[Loop]) -> str:
    """Names series by number, since their descriptions can identify a patient."""
    return "series " + ", ".join(map(str, sorted({loop[0].series[0] for loop in loops})))


def _loops(images: list[Image]) -> list[Loop]:
    series: dict[tuple, list[Loop]] = defaultdict(list)
    for image in sorted(images, key=lambda image: (image.series, image.trigger_ms, image.instance)):
        loops = series[image.study, image.series, image.protocol]
        for loop in loops:
            difference = np.abs(loop[0].grid - image.grid)
            if difference[:, 2].max() < _SAME_PLANE_MM and difference[:, :2].max() < 0.01:
                loop.append(image)
                break
        else:
            loops.append([image])
    return [loop for loops in series.values() for loop in loops]


def _merit(stack: list[Loop]) -> tuple:
    planes, first = _planes(stack), stack[0][0]
    short_axis = planes > 3 and _degrees_between(first.normal, _USUAL_LONG_AXIS) < 40
    magnitude = not {"P", "PHASE MAP", "VELOCITY MAP"} & set(first.protocol[0].split("\\"))
    gated, frames = any(map(is_gated, stack)), median_low(map(len, stack))
    return planes > 1, magnitude, gated, short_axis, planes * frames, first.protocol[0].startswith("ORIGINAL")


def _planes(stack: list[Loop]) -> int:
    return 1 + int((np.diff(np.sort(_heights(stack, stack[0][0].normal))) > _SAME_PLANE_MM).sum())


def _heights(stack: list[Loop], normal: np.ndarray) -> np.ndarray:
    """Taken at the pictures' centres, which a slight tilt leaves in place."""
    firsts = [loop[0] for loop in stack]
    return np.array([image.grid @ (image.dataset.Columns / 2, image.dataset.Rows / 2, 1) for image in firsts]) @ normal


def _degrees_between(normal: np.ndarray, other: np.ndarray) -> float:
    return float(np.degrees(np.arccos(min(abs(normal @ other), 1))))
