"""Messages into slices, and slices into frames by their time stamps.

Only the newest frame waits; one thread adds and another takes.
"""

import math
import threading
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from cardiac4d.core.images import LiveSlice
from cardiac4d.live.protocol import SliceMessage
from cardiac4d.live.recording import Recorder

MAX_SLICES = 32  # in a frame
SIDE_RANGE = (8, 1024)  # pixels
PIXEL_RANGE_MM = (0.1, 20)
_LEAST_SINE = 0.5  # of the angle between rows and columns
_SAME_PLANE_MM = 1

_MOST_PLANES = 5
_LONGEST_ROUND_MS = 500

_RESTART_FRAMES = 3  # this many in a row, in order but all in the past, mean that the clock was put back
_LARGEST_LEAD_S = 10  # a stamp that gains more than this on our own clock is not a time
_LONGEST_OVERTAKING_S = 1
_STAMPS_REMEMBERED = 100
_GAP = 1.5  # of the usual steps between stamps: room for a frame that has yet to come


def slices_of(message: SliceMessage) -> list[LiveSlice]:
    """None of them unless all are finite grey images of a likely size. Each matrix's third axis is the normal."""
    voxels, index_to_lps = message.voxels, message.index_to_lps
    if voxels.ndim != 3 or not np.isfinite(index_to_lps).all():
        return []
    if 1 in voxels.shape[1:]:  # one slice may lie across any of a volume's axes
        thin = voxels.shape.index(1)
        order = [thin, *(axis for axis in range(3) if axis != thin)]
        voxels, index_to_lps = voxels.transpose(order), index_to_lps[:, [*(2 - axis for axis in order[::-1]), 3]]
    across, down, through = index_to_lps[:3, :3].T
    pixel_mm, normal = np.linalg.norm([across, down], axis=1), np.cross(across, down)
    if not (
        len(voxels) <= MAX_SLICES
        and all(SIDE_RANGE[0] <= side <= SIDE_RANGE[1] for side in voxels.shape[1:])
        and all(PIXEL_RANGE_MM[0] <= mm <= PIXEL_RANGE_MM[1] for mm in pixel_mm)
        and np.linalg.norm(normal) > _LEAST_SINE * pixel_mm.prod()
        and np.isfinite(voxels).all()
    ):
        return []
    normal /= np.linalg.norm(normal)
    grids = np.repeat(index_to_lps[None].astype(float), len(voxels), axis=0)
    grids[:, :3, 2] = normal * max(1, abs(normal @ through))
    grids[:, :3, 3] += np.arange(len(voxels))[:, None] * through
    native = voxels.dtype.newbyteorder("=")
    return [LiveSlice(np.array(pixels, native, order="C"), grid) for pixels, grid in zip(voxels, grids, strict=True)]


def same_plane(one: LiveSlice, other: LiveSlice) -> bool:
    """Whatever their pixels' size, and however far one is shifted within the plane."""
    rows, columns = other.pixels.shape
    corners = other.index_to_lps @ np.array([[0, 0, 0, 1], [columns, 0, 0, 1], [0, rows, 0, 1]]).T
    normal, origin = one.index_to_lps[:3, 2:].T
    return bool(np.abs((corners[:3].T - origin) @ normal).max() < _SAME_PLANE_MM * np.linalg.norm(normal))


class InterleavedPlanes:
    """Each plane alone gives other volumes, and the zigzag would pass for beats. So the last of each go together."""

    def __init__(self) -> None:
        self._past: deque[tuple[float, LiveSlice]] = deque(maxlen=_MOST_PLANES)  # frames of one slice, newest first

    def remember(self, time_ms: float, slices: tuple[LiveSlice, ...]) -> None:
        if len(slices) == 1:
            self._past.appendleft((time_ms, slices[0]))
        else:
            self._past.clear()

    def completed(self, time_ms: float, slices: tuple[LiveSlice, ...]) -> tuple[LiveSlice, ...]:
        """A lone slice, with those that came since its plane's last turn."""
        if len(slices) > 1:
            return slices
        round_ = [slices[0]]
        for past_ms, past in self._past:
            if time_ms - past_ms > _LONGEST_ROUND_MS:
                break
            if same_plane(past, slices[0]):
                if any(same_plane(*pair) for pair in combinations(round_, 2)):
                    break
                # In an order that does not depend on whose turn it is, since each has a view of its own.
                return tuple(sorted(round_, key=lambda live: live.index_to_lps[:3, 3].tolist()))
            round_.append(past)
        return slices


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
