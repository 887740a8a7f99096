"""What a sender's time stamps say: which frames are late, how many there were, and how far apart."""

import math
from bisect import bisect_left
from collections import deque

import numpy as np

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
