"""Whole beats in the left ventricle's volume curve, as it grows. Nothing here assumes a heart rate or a frame rate."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import LiveSlice
from cardiac4d.core.measurements import Ventricle
from cardiac4d.core.structures import LV
from cardiac4d.core.volume_curve import own_frames

KEPT_FRAMES = 200  # 8 s at 25 Hz
RATE_RANGE_BPM = (20, 250)  # outside it, the stamps are not true times

_FEW_FRAMES = 10  # in a beat: fewer may well miss its extremes
_LONGEST_STEP_MS = 150  # between frames: with longer ones, a quick heart can look like a slow one
_LEAST_SWING = 0.05  # of the volume: less may be noise
_SWING = 0.4  # of the recent range: more than the atrial kick, less than a weak beat
_RECENT_FRAMES = 120
_SPIKE = 2  # times the upper quartile of the steps between frames
_START_TOLERANCE = 0.04  # of the stroke volume
_LONGEST_GAP = 0.15  # of the beat, unless it is no more than...
_USUAL_GAP = 2.5  # ...this many of the usual steps


@dataclass(frozen=True)
class TrackedFrame:
    """One processed frame. Where its slices missed the heart, `points` and `volumes_ml` are empty.

    row: counts the processed frames. image: its middle slice. points: (vertices, 3), LPS, by structure.
    """

    row: int
    time_ms: float
    image: LiveSlice
    points: dict[str, np.ndarray]
    volumes_ml: dict[str, float]


def moved(heart: BeatingHeart, moments: Sequence[TrackedFrame]) -> BeatingHeart:
    """The built heart, with a frame for each of these moments."""
    meshes = {
        key: replace(mesh, points=np.stack([moment.points[key] for moment in moments]))
        for key, mesh in heart.meshes.items()
    }
    return replace(heart, meshes=meshes, times_ms=None)


@dataclass(frozen=True)
class Beat:
    """ed, es: among its moments. length_ms: from its ejection to the next; None for what is not a whole beat."""

    moments: tuple[TrackedFrame, ...]
    ed: int
    es: int
    length_ms: float | None

    def frames_of(self, key: str) -> tuple[int, int]:
        """A ventricle's ED and ES."""
        curve = np.array([moment.volumes_ml[key] for moment in self.moments])
        return (self.ed, self.es) if key == LV else own_frames(curve, self.ed, self.es)

    def ventricle(self, key: str) -> Ventricle:
        return Ventricle(*(self.moments[frame].volumes_ml[key] for frame in self.frames_of(key)))

    @property
    def has_few_frames(self) -> bool:
        return len(self.moments) < _FEW_FRAMES

    @property
    def rate_bpm(self) -> float | None:
        if not self.length_ms or self.length_ms / len(self.moments) > _LONGEST_STEP_MS:
            return None
        rate = 60_000 / self.length_ms
        return rate if RATE_RANGE_BPM[0] <= rate <= RATE_RANGE_BPM[1] else None


class BeatFinder:
    """A beat runs from one peak of the curve to the next, and is known once the next ejection is under way."""

    def __init__(self) -> None:
        self.moments: deque[TrackedFrame] = deque(maxlen=KEPT_FRAMES)
        self._done_row = -1

    def add(self, moment: TrackedFrame) -> Iterator[Beat]:
        """moment: one that shows the heart. Yields the beats that it completes."""
        self.moments.append(moment)
        moments, curve = self._without_spikes()
        recent = curve[-_RECENT_FRAMES:]
        swing = max(_SWING * np.ptp(recent), _LEAST_SWING * recent.max())
        peaks = [*_peaks(curve.tolist(), swing)]
        for (ed, fall), (end, next_fall) in pairwise(peaks):
            es = ed + int(curve[ed:end].argmin())
            if moments[es].row <= self._done_row:
                continue
            self._done_row = moments[end].row
            # A curve that starts during an ejection starts on what looks like a peak.
            seen_filling = curve[ed] - curve[: ed + 1].min() > swing
            if not seen_filling and curve[end] - curve[ed] > _START_TOLERANCE * (curve[end] - curve[es]):
                continue
            times_ms = np.array([moment.time_ms for moment in moments])
            length_ms = float(np.diff(np.interp([fall, next_fall], np.arange(len(curve)), times_ms))[0])
            steps_ms = np.diff(times_ms)
            gap_ms = steps_ms[max(ed - 1, 0) : int(next_fall) + 1].max()
            if gap_ms <= max(_LONGEST_GAP * length_ms, _USUAL_GAP * np.median(steps_ms)):
                yield Beat(tuple(moments[ed:end]), 0, es - ed, length_ms)

    def extremes(self) -> Beat | None:
        """All the kept frames, with the largest and smallest for ED and ES; None if the heart does not beat in them."""
        if not self.moments:
            return None
        moments, curve = self._without_spikes()
        if np.ptp(curve) <= _LEAST_SWING * curve.max():
            return None
        return Beat(tuple(moments), int(curve.argmax()), int(curve.argmin()), None)

    def _without_spikes(self) -> tuple[list[TrackedFrame], np.ndarray]:
        """Leave out each frame that stands far above or below both of its neighbours."""
        curve = np.array([moment.volumes_ml[LV] for moment in self.moments])
        limit = _SPIKE * np.percentile(np.abs(np.diff(curve)), 75) if len(curve) > 1 else 0
        padded = np.pad(curve, 1, "reflect")
        before, after = padded[:-2], padded[2:]
        sound = (np.minimum(before, after) - limit <= curve) & (curve <= np.maximum(before, after) + limit)
        return [moment for moment, keep in zip(self.moments, sound, strict=True) if keep], curve[sound]


def _peaks(curve: list[float], swing: float) -> Iterator[tuple[int, float]]:
    """Each peak's index, and the fractional index at which the curve has fallen from it by `swing`.

    The second marks a beat's time far better, since the curve is steep there and flat at the peak.
    """
    rising, extreme = True, 0
    for index, value in enumerate(curve):
        change = value - curve[extreme] if rising else curve[extreme] - value
        if change >= 0:
            extreme = index
        elif change < -swing:
            if rising:
                yield extreme, index + (change + swing) / (curve[index - 1] - value)
            rising, extreme = not rising, index
