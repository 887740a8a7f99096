"""Messages into frames by their time stamps. Only the newest frame waits; one thread adds and another takes."""

import math
import threading
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from cardiac4d.core.images import LiveSlice
from cardiac4d.live.protocol import SliceMessage
from cardiac4d.live.recording import Recorder
from cardiac4d.live.slices import MAX_SLICES, InterleavedPlanes, same_plane, slices_of

_RESTART_FRAMES = 3  # this many in a row, in order but all in the past, mean that the clock was put back
_LARGEST_LEAD_S = 10  # a stamp that gains more than this on our own clock is not a time
_LONGEST_OVERTAKING_S = 1
_STAMPS_REMEMBERED = 100
_GAP = 1.5  # of the usual steps between stamps: room for a frame that has yet to come


class SenderClock:
    """frames: how many it has stamped, late ones included. stamp_s: the newest frame's."""

    def __init__(self) -> None:
        self.frames = 0
        self.stamp_s = math.nan
        self._began_s = math.nan
        self._stood_still = False
        self._on_time: deque[float] = deque(maxlen=_STAMPS_REMEMBERED)
        self._late: deque[float] = deque(maxlen=_STAMPS_REMEMBERED)
        self._behind: list[float] = []

    def forget(self) -> None:
        """The next sender may have another clock."""
        self.stamp_s = math.nan

    def is_late(self, stamp_s: float) -> bool:
        if not stamp_s < self.stamp_s:
            self._behind = []
            return False
        if not self._was_overtaken(stamp_s):
            self._behind = [*(earlier for earlier in self._behind if earlier < stamp_s), stamp_s]
        if len(self._behind) == _RESTART_FRAMES:
            # Those whose stamps had been used before were taken for late slices, and not counted.
            self.frames += sum(earlier in self._on_time for earlier in self._behind[:-1])
            self._behind = []
            return False
        if stamp_s not in self._on_time and stamp_s not in self._late:
            self._late.append(stamp_s)
            self.frames += 1
        return True

    def begin_frame(self, stamp_s: float, arrived_s: float) -> float:
        """The seconds since the last frame began: by the stamps where they are times, and else by arrival."""
        step_s, waited_s = stamp_s - self.stamp_s, arrived_s - self._began_s
        if self._stood_still or not 0 < step_s < waited_s + _LARGEST_LEAD_S:  # a coarse clock stands, then jumps
            step_s = max(waited_s, 1e-3) if self.frames else 0
            self._on_time.clear()
            self._late.clear()
        self._stood_still = stamp_s == self.stamp_s
        self.stamp_s, self._began_s = stamp_s, arrived_s
        self._on_time.append(stamp_s)
        self.frames += 1
        return step_s

    def _was_overtaken(self, stamp_s: float) -> bool:
        """It belongs in a gap that newer frames have left."""
        after, steps = bisect_left(self._on_time, stamp_s), np.diff(self._on_time)
        if after == 0 or self.stamp_s - stamp_s > _LONGEST_OVERTAKING_S:
            return False
        return bool(steps[after - 1] > _GAP * np.median(steps))


@dataclass(frozen=True)
class ReceivedFrame:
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
        self._ready: ReceivedFrame | None = None
        self._latest: ReceivedFrame | None = None
        self._held = False  # the latest frame is waiting for more slices
        self._expected = 1
        self._clock, self._planes = SenderClock(), InterleavedPlanes()

    @property
    def frames_received(self) -> int:
        return self._clock.frames

    def add(self, message: SliceMessage | None, arrived_s: float) -> None:
        """None stands for a malformed message."""
        if message is None or not (slices := slices_of(message)):
            self.messages_malformed += 1
            return
        if self._clock.is_late(message.stamp_s):
            self.slices_late += len(slices)
            return
        frame = self._latest
        if frame is None or message.stamp_s != self._clock.stamp_s:
            frame = self._begin(message.stamp_s, arrived_s)
        elif twin := next((old for old in frame.slices if same_plane(old, slices[0])), None):
            if np.array_equal(twin.pixels, slices[0].pixels):
                return
            frame = self._begin(message.stamp_s, arrived_s)  # the sender's clock stands still
        elif len(frame.slices) + len(slices) > MAX_SLICES:
            frame = self._begin(message.stamp_s, arrived_s)
        self._latest, self._held = replace(frame, arrived_s=arrived_s, slices=(*frame.slices, *slices)), True
        if len(self._latest.slices) >= self._expected:
            self.release()
        if recorder := self.recorder:
            recorder.write(replace(message, stamp_s=frame.time_ms / 1000))

    def release(self) -> None:
        """Offer the latest frame with the slices that it has: the sender has moved on, paused or gone."""
        if self._held and (frame := self._latest):
            frame = replace(frame, slices=self._planes.completed(frame.time_ms, frame.slices))
            with self._change:
                self._ready, self._held = frame, False
                self._change.notify()

    def disconnect(self) -> None:
        self.release()
        self._clock.forget()
        self.connected = False

    def take(self, timeout_s: float) -> ReceivedFrame | None:
        with self._change:
            self._change.wait_for(lambda: self._ready, timeout_s)
            frame, self._ready = self._ready, None
        return frame

    def _begin(self, stamp_s: float, arrived_s: float) -> ReceivedFrame:
        self.release()
        time_ms = 1000 * self._clock.begin_frame(stamp_s, arrived_s)
        if last := self._latest:
            time_ms, self._expected = last.time_ms + time_ms, len(last.slices)
            self._planes.remember(last.time_ms, last.slices)
        return ReceivedFrame(self.frames_received - 1, time_ms, arrived_s, ())
