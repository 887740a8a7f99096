"""The images of one plane in one series, and whether they could be a cine."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from cardiac4d.io.dicom.images import Image

# The images of one plane in one series, by trigger time.
Loop = list[Image]

SAME_PLANE_MM = 0.5
SINGLE_FRAME = "a single frame a slice, as in a scout"
SEVERAL_BEATS = "several heartbeats, as in perfusion, mapping or real-time imaging"

_BEAT_MS = (60, 3000)  # the trigger times of a perfusion scan wander by less than the first
_BREATH_HOLD_S = 8


def sort_into_loops(images: list[Image]) -> list[tuple[Loop, str]]:
    """Each loop, with why it is not part of a cine, or ""."""
    scans = defaultdict(list)
    for image in sorted(images, key=lambda image: (image.series, image.trigger_ms, image.turn, image.instance)):
        scans[image.series, image.protocol.signature].append(image)
    judged = []
    for scan in scans.values():
        loops = _loops_of(scan)
        judged += [(loop, fault) for fault in [_fault(loops)] for loop in loops]
    return judged


def is_gated(loop: Loop) -> bool:
    """Whether its trigger times run through one beat."""
    return _BEAT_MS[0] < loop[-1].trigger_ms - loop[0].trigger_ms < _BEAT_MS[1]


def is_remnant(loop: Loop) -> bool:
    """Whether it is the little that is left of a gated loop."""
    return not is_gated(loop) and len(loop) < min(4, loop[0].stated_phases)


def numbers_of(loops: Iterable[Loop]) -> tuple[int, ...]:
    return tuple(sorted({loop[0].series.number for loop in loops}))


def series_of(loops: Iterable[Loop]) -> str:
    """Names series by number, since their descriptions can identify a patient."""
    return "series " + ", ".join(map(str, numbers_of(loops)))


def _loops_of(scan: list[Image]) -> list[Loop]:
    loops: list[Loop] = []
    known: dict[tuple, Loop] = {}
    grids, echoes = np.empty((len(scan), 3, 3)), np.empty(len(scan))
    for image in scan:
        key = image.grid.tobytes(), image.echo_ms
        if key not in known:
            near = (np.abs(grids[: len(loops)] - image.grid) < (0.01, 0.01, SAME_PLANE_MM)).all((1, 2))
            near &= np.abs(echoes[: len(loops)] - image.echo_ms) < 0.5
            if not near.any():
                grids[len(loops)], echoes[len(loops)] = image.grid, image.echo_ms
                loops.append([])
            known[key] = loops[near.argmax() if near.any() else -1]
        known[key].append(image)
    return loops


def _fault(loops: list[Loop]) -> str:
    if unfit := loops[0][0].protocol.unfit:
        return unfit
    if any(map(is_gated, loops)):
        return ""
    if all(len(loop) == 1 for loop in loops):
        return "" if len(loops) == 1 and is_remnant(loops[0]) else SINGLE_FRAME
    return SEVERAL_BEATS if any(map(_spans_beats, loops)) else ""


def _spans_beats(loop: Loop) -> bool:
    clocks = [image.acquired[8:14] for image in loop]
    seconds = [int(at[:2]) * 3600 + int(at[2:4]) * 60 + int(at[4:]) for at in clocks if len(at) == 6 and at.isdecimal()]
    waited = len(set(seconds)) > 2 and max(seconds) - min(seconds) > _BREATH_HOLD_S
    return waited or loop[-1].trigger_ms - loop[0].trigger_ms >= _BEAT_MS[1]
