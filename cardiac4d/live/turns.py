"""Planes that a scanner takes in turn, each slice with a time stamp of its own."""

from collections import deque
from itertools import combinations

from cardiac4d.live.slices import same_plane
from cardiac4d.tetheart.live_slices import LiveSlice

_MOST_PLANES = 5
_LONGEST_ROUND_MS = 500


class Turns:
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
