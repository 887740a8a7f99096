"""Shots into frames, of which only the newest waits. One thread adds and another takes."""

import threading
from dataclasses import dataclass, replace

import numpy as np

from cardiac4d.live.clock import SenderClock
from cardiac4d.live.recording import Recorder
from cardiac4d.live.shot import Shot
from cardiac4d.live.slices import MAX_SLICES, same_plane, slices_of
from cardiac4d.live.turns import Turns
from cardiac4d.tetheart.live_slices import LiveSlice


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
        self.slices_late = self.messages_malformed = 0
        self.connected = False
        self.recorder: Recorder | None = None
        self._change = threading.Condition()
        self._ready: Frame | None = None
        self._latest: Frame | None = None
        self._held = False  # the latest frame is waiting for more slices
        self._expected = 1
        self._clock, self._turns = SenderClock(), Turns()

    @property
    def frames_received(self) -> int:
        return self._clock.frames

    def add(self, shot: Shot | None, arrived_s: float) -> None:
        """None stands for a malformed message."""
        if shot is None or not (slices := slices_of(shot)):
            self.messages_malformed += 1
            return
        if self._clock.is_late(shot.stamp_s):
            self.slices_late += len(slices)
            return
        frame = self._latest
        if frame is None or shot.stamp_s != self._clock.stamp_s:
            frame = self._begin(shot.stamp_s, arrived_s)
        elif twin := next((old for old in frame.slices if same_plane(old, slices[0])), None):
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
        if self._held and (frame := self._latest):
            frame = replace(frame, slices=self._turns.completed(frame.time_ms, frame.slices))
            with self._change:
                self._ready, self._held = frame, False
                self._change.notify()

    def disconnect(self) -> None:
        self.release()
        self._clock.forget()
        self.connected = False

    def take(self, timeout_s: float) -> Frame | None:
        with self._change:
            self._change.wait_for(lambda: self._ready, timeout_s)
            frame, self._ready = self._ready, None
        return frame

    def _begin(self, stamp_s: float, arrived_s: float) -> Frame:
        self.release()
        time_ms = 1000 * self._clock.begin_frame(stamp_s, arrived_s)
        if last := self._latest:
            time_ms, self._expected = last.time_ms + time_ms, len(last.slices)
            self._turns.remember(last.time_ms, last.slices)
        return Frame(self.frames_received - 1, time_ms, arrived_s, ())
