"""Shots into frames, of which only the newest waits. One thread adds and another takes."""

import math
import threading
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from cardiac4d.live.recording import Recorder
from cardiac4d.live.shot import Shot
from cardiac4d.live.slices import MAX_SLICES, slices_of
from cardiac4d.tetheart.live_slices import LiveSlice

_RESTART_FRAMES = 3  # this many in a row, in order but all in the past, mean that the sender's clock was put back
_LARGEST_LEAD_S = 10  # a stamp that gains more than this on our own clock is not a time


@dataclass(frozen=True)
class Frame:
    """number: counts those received, from 0. time_ms: since the first. arrived_s: of its last slice, `perf_counter`."""

    number: int
    time_ms: float
    arrived_s: float
    slices: tuple[LiveSlice, ...]


class Feed:
    """A frame is ready once it has as many slices as the frame before. If it then gets more, it is offered again."""

    def __init__(self) -> None:
        self.frames_received = self.slices_late = self.messages_malformed = 0
        self.connected = False
        self.recorder: Recorder | None = None
        self._change = threading.Condition()
        self._ready: Frame | None = None
        self._latest: Frame | None = None
        self._held = False  # the latest frame is waiting for more slices
        self._expected = 1
        self._stamp_s = math.nan
        self._stamps_seen: deque[float] = deque(maxlen=100)
        self._stamps_behind: list[float] = []

    def add(self, shot: Shot | None, arrived_s: float) -> None:
        """None stands for a malformed message."""
        if shot is None or not (slices := slices_of(shot)):
            self.messages_malformed += 1
            return
        if self._is_late(shot.stamp_s):
            self.slices_late += len(slices)
            self._count(shot.stamp_s)
            return
        frame = self._latest
        if frame is None or shot.stamp_s != self._stamp_s:
            frame = self._begin(shot.stamp_s, arrived_s)
        elif twin := next((old for old in frame.slices if _same_plane(old, slices[0])), None):
            if np.array_equal(twin.pixels, slices[0].pixels):
                return
            frame = self._begin(shot.stamp_s, arrived_s)  # the sender's clock stands still
        elif len(frame.slices) + len(slices) > MAX_SLICES:
            frame = self._begin(shot.stamp_s, arrived_s)
        self._latest, self._held = replace(frame, arrived_s=arrived_s, slices=(*frame.slices, *slices)), True
        if len(self._latest.slices) >= self._expected:
            self.release()
        if recorder := self.recorder:
            recorder.write(replace(shot, stamp_s=frame.time_ms / 1000))

    def release(self) -> None:
        """Offer the latest frame with the slices that it has: the sender has moved on, paused or gone."""
        if self._held:
            with self._change:
                self._ready, self._held = self._latest, False
                self._change.notify()

    def disconnect(self) -> None:
        """The next sender may have another clock."""
        self.release()
        self.connected, self._stamp_s = False, math.nan

    def take(self, timeout_s: float) -> Frame | None:
        with self._change:
            self._change.wait_for(lambda: self._ready, timeout_s)
            frame, self._ready = self._ready, None
        return frame

    def _is_late(self, stamp_s: float) -> bool:
        if stamp_s < self._stamp_s:
            self._stamps_behind = [*(earlier for earlier in self._stamps_behind if earlier < stamp_s), stamp_s]
            if len(self._stamps_behind) < _RESTART_FRAMES:
                return True
        self._stamps_behind = []
        return False

    def _count(self, stamp_s: float) -> None:
        if stamp_s not in self._stamps_seen:
            self._stamps_seen.append(stamp_s)
            self.frames_received += 1

    def _begin(self, stamp_s: float, arrived_s: float) -> Frame:
        self.release()
        time_ms = 0.0
        if last := self._latest:
            step_s, waited_s = stamp_s - self._stamp_s, arrived_s - last.arrived_s
            if not 0 < step_s < waited_s + _LARGEST_LEAD_S:
                step_s = max(waited_s, 1e-3)
                self._stamps_seen.clear()
            time_ms, self._expected = last.time_ms + 1000 * step_s, len(last.slices)
        self._stamp_s = stamp_s
        self._count(stamp_s)
        return Frame(self.frames_received - 1, time_ms, arrived_s, ())


def _same_plane(one: LiveSlice, other: LiveSlice) -> bool:
    return np.array_equal(one.index_to_lps, other.index_to_lps)
