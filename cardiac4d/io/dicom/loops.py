"""The images of one plane in one series, and whether they could be a cine."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cardiac4d.io.dicom.images import Image

# The images of one plane in one series, by trigger time.
Loop = list[Image]

SAME_PLANE_MM = 0.5
SINGLE_FRAME = "a single frame a slice, as in a scout"
SEVERAL_BEATS = "several heartbeats, as in perfusion, mapping or real-time imaging"

_BEAT_MS = (60, 3000)  # the trigger times of a perfusion scan wander by less than the first
_BREATH_HOLD_S = 8
_LEAST_PHASES = 6  # of a beat that is cut from a longer scan, or gathered from many series


def sort_into_loops(images: list[Image]) -> list[tuple[Loop, str]]:
    """Each loop, with why it is not part of a cine, or ""."""
    scans = defaultdict(list)
    for image in sorted(images, key=lambda image: (image.series, image.trigger_ms, image.turn, image.instance)):
        scans[image.series, image.protocol.signature].append(image)
    by_scan = [[_one_beat(loop) for loop in _loops_of(scan)] for scan in scans.values()]
    return [(loop, fault) for loops in _with_phases_joined(by_scan) for fault in [_fault(loops)] for loop in loops]


def is_gated(loop: Loop) -> bool:
    """Whether its trigger times run through one beat."""
    return _BEAT_MS[0] < loop[-1].trigger_ms - loop[0].trigger_ms < _BEAT_MS[1]


def is_remnant(loop: Loop) -> bool:
    """Whether it is the little that is left of a gated loop."""
    return not is_gated(loop) and len(loop) < min(4, loop[0].stated_phases)


def numbers_of(loops: Iterable[Loop]) -> tuple[int, ...]:
    return tuple(sorted({image.series.number for loop in loops for image in loop}))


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


def _with_phases_joined(scans: list[list[Loop]]) -> list[list[Loop]]:
    """Some archives and workstations make a series of each phase, in which every plane has one image."""
    stills: dict[tuple, list[Image]] = defaultdict(list)
    joined = []
    for loops in scans:
        if all(len(loop) == 1 for loop in loops):
            stills[loops[0][0].series.study, loops[0][0].protocol.signature] += [loop[0] for loop in loops]
    for images in stills.values():
        loops = _loops_of(sorted(images, key=lambda image: (image.trigger_ms, image.series)))
        if any(len(loop) >= _LEAST_PHASES or (len(loop) > 1 and len(loop) == loop[0].stated_phases) for loop in loops):
            joined.append([loop for loop in loops if len(loop) > 1])
    taken = {image for loops in joined for loop in loops for image in loop}
    rest = [left for loops in scans if (left := [loop for loop in loops if loop[0] not in taken])]
    return rest + [[[replace(image, turn=n) for n, image in enumerate(loop)] for loop in loops] for loops in joined]


def _one_beat(loop: Loop) -> Loop:
    """Of a real-time cine, the last whole beat of the usual length. Any other loop stays as it is."""
    if len(loop) <= _LEAST_PHASES or len({(image.acquired, image.turn) for image in loop}) < len(loop):
        return loop
    ordered = sorted(loop, key=lambda image: (image.acquired, image.turn))
    steps = np.diff([image.trigger_ms for image in ordered])
    step = float(np.median(steps))
    if step <= 0 or _has_one_stray_time(ordered) or np.mean(np.abs(steps[steps > 0] / step - 1) < 0.25) < 0.8:
        return loop
    # A trigger time restarts at each R wave or, on some scanners, runs on from the first.
    beats = [ordered[a:b] for a, b in pairwise([0, *(np.flatnonzero(steps < -3 * step) + 1), len(loop)])]
    number, beat_ms = 0, loop[0].beat_ms
    if len(beats) == 1:
        beat = [image for image in loop if image.trigger_ms < loop[0].trigger_ms + beat_ms - step / 2]
        if len(loop) < 1.4 * len(beat) or beat_ms < 250:
            return loop
    else:
        end_ms = np.median([beat[-1].trigger_ms for beat in beats[:-1]])
        if len(loop) < (end_ms - loop[0].trigger_ms) / step + 2.5 or _are_separate_scans(beats):
            return loop
        started = [n for n, beat in enumerate(beats) if beat[0].trigger_ms < loop[0].trigger_ms + 1.5 * step]
        number = min(reversed(started), key=lambda n: round(abs(beats[n][-1].trigger_ms - end_ms) / step))
        beat = beats[number]
        if number == len(beats) - 1:  # the scan may have ended before this beat did
            beat = beat + [image for image in beats[-2] if image.trigger_ms > beat[-1].trigger_ms + 0.9 * step]
    if len(beat) < _LEAST_PHASES or any(a.trigger_ms >= b.trigger_ms for a, b in pairwise(beat)):
        return loop
    phases = round((beat[-1].trigger_ms - beat[0].trigger_ms) / step) + 1
    return [replace(image, beat=number, stated_phases=phases, beat_ms=phases * step) for image in beat]


def _has_one_stray_time(ordered: Loop) -> bool:
    """Whether its trigger times turn back only because one image has another's."""
    times = np.array([image.trigger_ms for image in ordered])
    around = [at + step for at in np.flatnonzero(np.diff(times) < 0)[:1] for step in (0, 1)]
    return any((np.diff(np.delete(times, at)) > 0).all() for at in around)


def _are_separate_scans(runs: list[Loop]) -> bool:
    """Whether each run through the beat has its own time or number of acquisition, or a pause lies between two."""
    marks = [{(image.acquired, image.acquisition) for image in run} for run in runs]
    pauses = [np.diff(_seconds([before[-1], after[0]])) for before, after in pairwise(runs)]
    return (all(len(mark) == 1 for mark in marks) and marks[0] != marks[-1]) or any(np.concatenate(pauses) > 3)


def _seconds(loop: Loop) -> list[int]:
    """The time of day at which each image was acquired, where it is known."""
    clocks = [image.acquired[8:14] for image in loop]
    return [int(at[:2]) * 3600 + int(at[2:4]) * 60 + int(at[4:]) for at in clocks if len(at) == 6 and at.isdecimal()]


def _fault(loops: list[Loop]) -> str:
    if unfit := loops[0][0].protocol.unfit:
        return unfit
    if any(map(is_gated, loops)):
        return ""
    if all(len(loop) == 1 for loop in loops):
        return "" if len(loops) == 1 and is_remnant(loops[0]) else SINGLE_FRAME
    return SEVERAL_BEATS if any(map(_spans_beats, loops)) else ""


def _spans_beats(loop: Loop) -> bool:
    seconds = _seconds(loop)
    waited = len(set(seconds)) > 2 and max(seconds) - min(seconds) > _BREATH_HOLD_S
    return waited or loop[-1].trigger_ms - loop[0].trigger_ms >= _BEAT_MS[1]
