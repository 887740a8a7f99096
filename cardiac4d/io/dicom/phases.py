"""Which image of each slice shows each phase of the beat."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from statistics import median_low, multimode
from typing import Any

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.io.dicom.images import Image
from cardiac4d.io.dicom.loops import Loop, is_gated, series_of
from cardiac4d.io.dicom.pixels import read_pixels

_SCAN_ORDERS: tuple[Callable[[Image], Any], ...] = (
    lambda image: image.acquired,
    lambda image: image.acquisition,
    lambda image: image.series.number,
    lambda image: image.instance[:2],
)


def latest_scans(slices: list[list[Loop]]) -> tuple[dict[int, Loop], list[str]]:
    """One loop for each slice that has any: the last scan that was not cut short, since a bad scan is repeated."""
    usual = _commonest([_phases_in(loop) for loops in slices for loop in loops])
    usual_images = _commonest([len(loop) for loops in slices for loop in loops])
    chosen, warnings = {}, []
    for index, loops in enumerate(slices):
        scans = []
        for loop in map(_without_copies, loops):
            if is_gated(loop) and len(loop) <= usual_images and (repeated := _retimed(loop)):
                loop, phases = repeated
                warnings.append(
                    f"Slice {index} has one trigger time for phases {phases}, whose order had to be inferred."
                )
            scans += _scans_in(loop, usual, index)
        if not scans:
            continue
        scans.sort(key=lambda scan: [scan[0].acquired, scan[0].series.number, scan[0].acquisition, scan[0].instance])
        whole = min(usual, max(map(len, scans)))
        scan = chosen[index] = [scan for scan in scans if len(scan) >= whole or _has_stated_phases(scan)][-1]
        if len(scans) > 1:
            which = "later" if scan is scans[-1] else "more complete"
            warnings.append(
                f"Slice {index} was scanned more than once; the {which} scan ({series_of([scan])}) is used."
            )
    beats = defaultdict(list)
    for index, loop in chosen.items():
        beats[loop[0].beat].append(str(index))
    if used := [f"beat {beat} of slice {', '.join(indices)}" for beat, indices in beats.items() if beat is not None]:
        warnings.append(f"This real-time cine has several beats a slice, and one of each is used: {'; '.join(used)}.")
    return chosen, warnings


def match_phases(loops: dict[int, Loop]) -> tuple[dict[int, dict[int, Image]], list[str]]:
    """Each slice's images by frame, without the frames that it lacks. Heart rates may differ between slices."""
    if all(len(loop) == 1 for loop in loops.values()):
        return {index: {0: loop[0]} for index, loop in loops.items()}, []
    if not any(map(is_gated, loops.values())):
        _check_ungated(list(loops.values()))
        warning = "The images have no trigger times, so the frames were put in the order of their instance numbers."
        return {index: dict(enumerate(loop)) for index, loop in loops.items()}, [warning]
    stubs = {index: dict(enumerate(loop[:1])) for index, loop in loops.items() if not is_gated(loop)}
    loops = {index: loop for index, loop in loops.items() if index not in stubs}

    # In steps of each loop's own frame interval, a missing phase is a jump of two, whatever the heart rate.
    times = {index: np.array([image.trigger_ms for image in loop]) for index, loop in loops.items()}
    steps = {index: ms / median_low(np.diff(ms)) for index, ms in times.items()}
    phases = {index: np.cumsum([0, *np.diff(step).round().clip(1)]).astype(int) for index, step in steps.items()}
    phases |= {index: np.arange(len(loop)) for index, loop in loops.items() if _has_stated_phases(loop)}
    spans = {index: int(phase[-1]) + 1 for index, phase in phases.items()}
    count = _commonest(list(spans.values()))
    longest = max(span for span in spans.values() if span <= count * 9 / 8)
    if not any(_is_whole(loops[index], longest) for index, span in spans.items() if span == count):
        count = longest
    usual = [index for index, span in spans.items() if span == count]
    start = np.median([steps[index][0] for index in usual])
    usual_ms = float(np.median([_step_ms(loops[index]) for index in usual])) * count

    matched, warnings = stubs, []
    for index, loop in loops.items():
        span = spans[index]
        # A scan that was stopped early may state the number of phases that it reached.
        complete = span == len(loop) and span * _step_ms(loop) > 0.6 * (loop[0].beat_ms or usual_ms)
        if len(loop) == count:
            matched[index] = dict(enumerate(loop))
        elif span > count or (complete and (_is_whole(loop, count) or _seems_whole(loop, count, usual_ms))):
            nearest = np.abs(phases[index] / span - np.arange(count)[:, None] / count).argmin(1)
            matched[index] = {frame: loop[phase] for frame, phase in enumerate(nearest)}
            if loop[0].beat is None:  # single beats always differ in length
                warnings.append(f"Slice {index} has {len(loop)} phases, not {count}; each frame takes the nearest.")
        else:
            late = np.clip(round(steps[index][0] - start), 0, count - span)
            matched[index] = dict(zip((phases[index] + late).tolist(), loop, strict=True))
    return dict(sorted(matched.items())), warnings


def _has_stated_phases(loop: Loop) -> bool:
    return 1 < loop[0].stated_phases == len(loop)


def _is_whole(loop: Loop, count: int) -> bool:
    """Whether its header shows that it has all its phases, though they are not `count`.

    The R-R interval is not exact enough to tell a difference of one phase.
    """
    if loop[0].stated_phases > 1:
        return _has_stated_phases(loop)
    return count - len(loop) > 1 and round(loop[0].beat_ms / _step_ms(loop)) == len(loop)


def _seems_whole(loop: Loop, count: int, usual_ms: float) -> bool:
    """Whether far fewer phases, of which the header says nothing, last as long as the other slices' beat."""
    if loop[0].stated_phases > 1 or count - len(loop) <= count // 8:
        return False
    steps_a_beat = (loop[0].beat_ms or usual_ms) / _step_ms(loop)
    return abs(steps_a_beat - len(loop)) < (count - len(loop)) / 3


def _step_ms(loop: Loop) -> float:
    return (loop[-1].trigger_ms - loop[0].trigger_ms) / (len(loop) - 1)


def _check_ungated(loops: list[Loop]) -> None:
    strides = {stride for loop in loops for stride in np.diff([image.turn for image in loop])}
    if len(strides) > 1 or min(strides) <= 0 or len(set(map(len, loops))) > 1:
        raise Refusal("The images have no trigger times and no regular numbering: export the whole cine again.")


def _phases_in(loop: Loop) -> int:
    triggers = len({image.trigger_ms for image in loop})
    marks = [(image.acquired, image.acquisition) for image in loop]
    scans = Counter(marks).values()
    if min(scans) > 3 and sum(a != b for a, b in pairwise(marks)) > len(loop) / 2:  # scans that share the beat
        triggers = min(triggers, max(scans))
    return min(triggers, loop[0].stated_phases) if loop[0].stated_phases > 1 else triggers


def _scans_in(loop: Loop, usual: int, index: int) -> list[Loop]:
    """A loop holds several scans where a slice was repeated within its series. Each runs through the beat once."""
    if not is_gated(loop):
        return [loop]
    repeats = len({image.trigger_ms for image in loop}) < len(loop)
    if repeats or len(loop) > usual * 9 / 8:
        for order in _SCAN_ORDERS:
            ordered = sorted(loop, key=order)
            restarts = [i for i in range(1, len(loop)) if ordered[i].trigger_ms <= ordered[i - 1].trigger_ms]
            scans = [ordered[a:b] for a, b in zip([0, *restarts], [*restarts, len(loop)], strict=True)]
            told_apart = restarts and all(order(ordered[i]) != order(ordered[i - 1]) for i in restarts)
            if told_apart and len(scans) <= np.ceil(len(loop) / usual) and max(map(len, scans)) >= usual:
                return scans
    if repeats:
        raise Refusal(f"Slice {index} has two scans that cannot be told apart: remove the files of one of them.")
    return [loop]


def _retimed(loop: Loop) -> tuple[Loop, str] | None:
    """Where a few images repeat another's trigger time: the loop with one image a time, and the phases concerned."""
    counts = Counter(image.trigger_ms for image in loop)
    if not 0 < len(loop) - len(counts) <= max(1, len(loop) // 8) or len(counts) < 4:
        return None
    ordered = sorted(loop, key=lambda image: image.turn)
    turns, times = np.array([(image.turn, image.trigger_ms) for image in ordered]).T
    shared = np.array([counts[image.trigger_ms] > 1 for image in ordered])
    if len(set(turns)) == len(loop):
        times[shared] = np.polyval(np.polyfit(turns[~shared], times[~shared], 1), turns[shared])
    if len(set(turns)) == len(loop) and (np.diff(times) > 0).all():
        loop = [replace(image, trigger_ms=ms) for image, ms in zip(ordered, times.tolist(), strict=True)]
    else:  # the numbers do not tell the order, so one image of each time stays, and the gap is filled in later
        shared = np.array([counts[image.trigger_ms] > 1 for image in loop])
        loop = list({image.trigger_ms: image for image in loop}.values())
        steps = np.diff(sorted(counts)) / median_low(np.diff(sorted(counts)))
        if np.abs(steps - steps.round().clip(1)).max() > 0.25:  # two scans, interleaved
            return None
    return loop, " and ".join(map(str, np.flatnonzero(shared)))


def _without_copies(loop: Loop) -> Loop:
    """An archive can give a copy a new UID, so only the pixels tell it."""
    if not is_gated(loop):
        return loop
    triggers = Counter(image.trigger_ms for image in loop)
    pixels = dict(read_pixels(image for image in loop if triggers[image.trigger_ms] > 1))
    keys = [(image.trigger_ms, pixels[image].tobytes() if image in pixels else b"") for image in loop]
    return list(dict(zip(reversed(keys), reversed(loop), strict=True)).values())[::-1]


def _commonest(counts: list[int]) -> int:
    return max(multimode(counts))
