"""Moving the heart with each frame, and writing the tables as it goes. Memory does not grow with the run."""

import csv
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TextIO

import numpy as np

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.live.beats import Beat, BeatFinder, TrackedFrame
from cardiac4d.live.feed import Feed, ReceivedFrame
from cardiac4d.live.pixel_size import PixelSizeCheck
from cardiac4d.live.sources import StreamSource
from cardiac4d.results.layout import BEATS, VOLUMES
from cardiac4d.results.save import csv_cell

_VENTRICLE_COLUMNS = [(key, name) for key in ("lv", "rv") for name in ("edv_ml", "esv_ml", "ef_percent")]


class Journal:
    def __init__(self, volumes: TextIO, beats: TextIO) -> None:
        self._volumes, self._beats = (csv.writer(file, lineterminator="\n") for file in (volumes, beats))
        self._volumes.writerow(["frame", "time_ms", *(f"{key}_ml" for key in STRUCTURES)])
        self._beats.writerow(["ed_frame", "es_frame", "time_ms", "heart_rate_bpm", *map("_".join, _VENTRICLE_COLUMNS)])

    def add_moment(self, moment: TrackedFrame) -> None:
        volumes = (csv_cell(moment.volumes_ml.get(key)) for key in STRUCTURES)
        self._volumes.writerow([moment.row, round(moment.time_ms, 3), *volumes])

    def add_beat(self, beat: Beat) -> None:
        ed, es = beat.moments[beat.ed], beat.moments[beat.es]
        values = (beat.rate_bpm, *(getattr(beat.ventricle(key), name) for key, name in _VENTRICLE_COLUMNS))
        self._beats.writerow([ed.row, es.row, round(ed.time_ms, 3), *map(csv_cell, values)])


@contextmanager
def journal_in(folder: Path) -> Iterator[Journal]:
    with (
        (folder / VOLUMES).open("w", newline="", encoding="utf-8") as volumes,
        (folder / BEATS).open("w", newline="", encoding="utf-8") as beats,
    ):
        yield Journal(volumes, beats)


if TYPE_CHECKING:
    from cardiac4d.tetheart.follower import LiveTracker

KEPT_BEATS = 9
_IDLE_S = 0.05


class LiveSession:
    """latest: the last frame that was processed, and what came of it. beats: the last few whole ones."""

    def __init__(self, follower: "LiveTracker", stack: ImageSequence, journal: Journal | None = None) -> None:
        self.follower = follower
        self.feed = Feed()
        self.pixel_sizes = PixelSizeCheck(stack, follower.heart)
        self.finder = BeatFinder()
        self.beats: deque[Beat] = deque(maxlen=KEPT_BEATS)
        self.latest: tuple[ReceivedFrame, TrackedFrame] | None = None
        self.frames_processed = self.frames_missed = 0
        # Tallies of values rounded to a tenth give an hour's percentiles without an hour's values.
        self.latencies_ms: Counter[float] = Counter()
        self.beat_efs_percent: Counter[float] = Counter()
        self._journal = journal
        self._latency_ms = 0.0

    def follow(self, source: StreamSource, stop: Event) -> Iterator[None]:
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

    def process(self, frame: ReceivedFrame) -> None:
        """A frame that comes again, with more slices, replaces its first result."""
        frame = replace(frame, slices=tuple(map(self.pixel_sizes.corrected, frame.slices)))
        points = self.follower.move(list(frame.slices)) or {}
        latency_ms = 1000 * (time.perf_counter() - frame.arrived_s)
        meshes = self.follower.heart.meshes
        volumes_ml = {key: float(enclosed_volume(part, meshes[key].triangles)) / 1000 for key, part in points.items()}
        if not all(0 < volume < np.inf for volume in volumes_ml.values()):
            points, volumes_ml = {}, {}
        if self.latest is None or self.latest[0].number != frame.number:
            self._settle()
            self.frames_processed += 1
        image = frame.slices[(len(frame.slices) - 1) // 2]
        self.latest = frame, TrackedFrame(self.frames_processed - 1, frame.time_ms, image, points, volumes_ml)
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
