"""How a run stands, for whoever is watching it. This runs inside Slicer too, so it imports nothing heavy."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING

from cardiac4d.core.structures import LV, RV

if TYPE_CHECKING:
    from cardiac4d.live.session import LiveSession

PATIENCE_RANGE_S = (0.25, 1.0)  # without a frame, before the stream counts as stopped
_PATIENCE_FRAMES = 3
_RATE_FRAMES = 30
_BEATS_SHOWN_FOR = 3  # of their own lengths


class StreamState(StrEnum):
    LIVE = "live"
    WAITING = "waiting for the sender"
    SILENT = "no frames are arriving"
    FROZEN = "the image has stopped changing"
    MISSED = "the slices miss the heart"
    BEHIND = "the display has fallen behind"
    OFF = "stopped"


@dataclass(frozen=True)
class StreamStatus:
    """The figures are None unless the state is LIVE, so that old ones never pass for new.

    lv_ef_percent, rv_ef_percent, rate_bpm: of the last whole beat. few_frames: that beat's EF may be too low.
    """

    state: StreamState
    frames_received: int = 0
    frames_dropped: int = 0
    messages_malformed: int = 0
    frames_per_second: float | None = None
    lv_ef_percent: float | None = None
    rv_ef_percent: float | None = None
    rate_bpm: float | None = None
    few_frames: bool = False

    def without_figures(self, state: StreamState) -> "StreamStatus":
        return StreamStatus(state, self.frames_received, self.frames_dropped, self.messages_malformed)


Watcher = Callable[[StreamStatus], None]


class StreamMonitor:
    """Ask it after every frame, from the session's own thread."""

    def __init__(self, session: "LiveSession") -> None:
        self._session = session
        self._arrivals_s: deque[float] = deque(maxlen=_RATE_FRAMES)
        self._row, self._pixels = -1, b""
        self._processed_s = self._changed_s = 0.0

    def status(self) -> StreamStatus:
        session, feed = self._session, self._session.feed
        if session.latest is None:
            state = StreamState.SILENT if feed.connected else StreamState.WAITING
            return StreamStatus(state, messages_malformed=feed.messages_malformed)
        frame, moment = session.latest
        if moment.row != self._row:
            self._row, self._processed_s = moment.row, time.perf_counter()
            self._arrivals_s.append(frame.arrived_s)
            if (pixels := moment.image.pixels.tobytes()) != self._pixels:  # noise makes each new image differ
                self._pixels, self._changed_s = pixels, self._processed_s
        counts = feed.frames_received, frame.number - moment.row, feed.messages_malformed
        if not feed.connected:
            return StreamStatus(StreamState.WAITING, *counts)
        steps_s = [after - before for before, after in pairwise(self._arrivals_s)] or [0]
        least_s, most_s = PATIENCE_RANGE_S
        if time.perf_counter() - self._processed_s > min(max(_PATIENCE_FRAMES * median(steps_s), least_s), most_s):
            return StreamStatus(StreamState.SILENT, *counts)
        if not moment.points:
            return StreamStatus(StreamState.MISSED, *counts)
        if self._processed_s - self._changed_s > most_s:
            return StreamStatus(StreamState.FROZEN, *counts)

        unbroken_s = [step_s for step_s in steps_s if 0 < step_s < most_s]
        frames_per_second = len(unbroken_s) / sum(unbroken_s) if unbroken_s else None
        beat = session.beats[-1] if session.beats else None
        if not beat or moment.time_ms - beat.moments[-1].time_ms > _BEATS_SHOWN_FOR * (beat.length_ms or 0):
            return StreamStatus(StreamState.LIVE, *counts, frames_per_second)
        efs_percent = beat.ventricle(LV).ef_percent, beat.ventricle(RV).ef_percent
        return StreamStatus(
            StreamState.LIVE, *counts, frames_per_second, *efs_percent, beat.rate_bpm, beat.has_few_frames
        )
