"""Moving the heart with each frame. What is kept does not grow with the length of the run."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.live.beats import Beat, BeatFinder, Moment
from cardiac4d.live.feed import Feed, Frame
from cardiac4d.live.journal import Journal
from cardiac4d.live.sources import Source

if TYPE_CHECKING:
    from cardiac4d.tetheart.follower import Follower

KEPT_BEATS = 9
_IDLE_S = 0.05


class Session:
    """latest: the last frame that was processed, and what came of it. beats: the last few whole ones."""

    def __init__(self, follower: "Follower", journal: Journal | None = None) -> None:
        self.follower = follower
        self.feed = Feed()
        self.finder = BeatFinder()
        self.beats: deque[Beat] = deque(maxlen=KEPT_BEATS)
        self.latest: tuple[Frame, Moment] | None = None
        self.frames_processed = self.frames_missed = 0
        # Tallies of values rounded to a tenth give an hour's percentiles without an hour's values.
        self.latencies_ms: Counter[float] = Counter()
        self.beat_efs_percent: Counter[float] = Counter()
        self._journal = journal
        self._latency_ms = 0.0

    def follow(self, source: Source, stop: Event) -> Iterator[None]:
        """Process the source's frames until it ends or is stopped. Yields after each, and often while none comes."""
        with ThreadPoolExecutor(1) as thread:
            filling = thread.submit(source, self.feed, stop)
            try:
                while True:
                    ended = filling.done()
                    if frame := self.feed.take(0 if ended else _IDLE_S):
                        self.process(frame)
                    elif ended:
                        break
                    yield
            finally:
                stop.set()
        filling.result()
        self._settle()

    def process(self, frame: Frame) -> None:
        """A frame that comes again, with more slices, replaces its first result."""
        points = self.follower.move(list(frame.slices)) or {}
        latency_ms = 1000 * (time.perf_counter() - frame.arrived_s)
        meshes = self.follower.heart.meshes
        volumes_ml = {key: float(enclosed_volume(part, meshes[key].triangles)) / 1000 for key, part in points.items()}
        if not all(0 < volume < np.inf for volume in volumes_ml.values()):
            points, volumes_ml = {}, {}
        if self.latest is None or self.latest[0].number != frame.number:
            self._settle()
            self.frames_processed += 1
        picture = frame.slices[(len(frame.slices) - 1) // 2]
        self.latest = frame, Moment(self.frames_processed - 1, frame.time_ms, picture, points, volumes_ml)
        self._latency_ms = latency_ms

    def _settle(self) -> None:
        """The latest frame can get no more slices."""
        if self.latest is None:
            return
        _, moment = self.latest
        if self._journal:
            self._journal.add_moment(moment)
        if not moment.points:
            self.frames_missed += 1
            return
        self.latencies_ms[round(self._latency_ms, 1)] += 1
        for beat in self.finder.add(moment):
            self.beats.append(beat)
            self.beat_efs_percent[round(beat.ventricle("lv").ef_percent, 1)] += 1
            if self._journal:
                self._journal.add_beat(beat)


def percentile(tally: Counter[float], percent: float) -> float | None:
    if not tally:
        return None
    values, counts = np.array(sorted(tally.items())).T
    return float(values[np.searchsorted(counts.cumsum(), counts.sum() * percent / 100)])
