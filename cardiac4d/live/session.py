"""Moving the heart with each frame, and writing the tables as it goes. Memory does not grow with the run."""

import csv
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TextIO

import numpy as np

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import LV, VENTRICLES, VENTRICULAR
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.inference.device import torch_threads
from cardiac4d.live.beats import Beat, BeatFinder, TrackedFrame
from cardiac4d.live.feed import Feed, ReceivedFrame
from cardiac4d.live.pixel_size import PixelSizeCheck
from cardiac4d.live.sources import StreamSource
from cardiac4d.results.layout import BEATS, VOLUMES
from cardiac4d.results.save import csv_cell
from cardiac4d.tetheart.follower import LiveTracker

_VENTRICLE_COLUMNS = [(key, name) for key in VENTRICLES for name in ("edv_ml", "esv_ml", "ef_percent")]
_HEADERS = {
    VOLUMES: ["frame", "time_ms", *(f"{key}_ml" for key in VENTRICULAR)],
    BEATS: ["ed_frame", "es_frame", "time_ms", "heart_rate_bpm", *map("_".join, _VENTRICLE_COLUMNS)],
}


class Journal:
    """volumes.csv and beats.csv, begun at the first frame. Each row is flushed, so that a kill loses none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, TextIO] = {}

    def add_moment(self, moment: TrackedFrame) -> None:
        volumes = (csv_cell(moment.volumes_ml.get(key)) for key in VENTRICULAR)
        self._write(VOLUMES, [moment.row, round(moment.time_ms, 3), *volumes])

    def add_beat(self, beat: Beat) -> None:
        ed, es = beat.moments[beat.ed], beat.moments[beat.es]
        values = (beat.rate_bpm, *(getattr(beat.ventricle(key), name) for key, name in _VENTRICLE_COLUMNS))
        self._write(BEATS, [ed.row, es.row, round(ed.time_ms, 3), *map(csv_cell, values)])

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _write(self, table: str, row: list) -> None:
        if not self._files:
            for name, header in _HEADERS.items():
                self._files[name] = (self._folder / name).open("w", buffering=1, newline="", encoding="utf-8")
                self._write(name, header)
        csv.writer(self._files[table], lineterminator="\n").writerow(row)


KEPT_BEATS = 9
_IDLE_S = 0.05
_SETTLE_S = 0.5  # of silence, after which the last frame gets its row


class LiveSession:
    """latest: the last frame that was processed, and what came of it. beats: the last few whole ones."""

    def __init__(self, follower: LiveTracker, stack: ImageSequence, journal: Journal | None = None) -> None:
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
        self._settled_number = -1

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
                    elif self.latest and time.perf_counter() - self.latest[0].arrived_s > _SETTLE_S:
                        self._settle()
                    yield
            finally:
                stop.set()
                self._settle()
        filling.result()

    def process(self, frame: ReceivedFrame) -> None:
        """A frame that comes again, with more slices, replaces its first result."""
        frame = replace(frame, slices=tuple(map(self.pixel_sizes.corrected, frame.slices)))
        with torch_threads(1):  # a frame's steps are too small to be worth waking a second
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
        """Give the latest frame its row, once."""
        if self.latest is None or self.latest[0].number == self._settled_number:
            return
        self._settled_number, moment = self.latest[0].number, self.latest[1]
        if self._journal:
            self._journal.add_moment(moment)
        if not moment.points:
            self.frames_missed += 1
            return
        self.latencies_ms[round(self._latency_ms, 1)] += 1
        for beat in self.finder.add(moment):
            self.beats.append(beat)
            self.beat_efs_percent[round(beat.ventricle(LV).ef_percent, 1)] += 1
            if self._journal:
                self._journal.add_beat(beat)


def percentile(tally: Counter[float], percent: float) -> float | None:
    if not tally:
        return None
    values, counts = np.array(sorted(tally.items())).T
    return float(values[np.searchsorted(counts.cumsum(), counts.sum() * percent / 100)])
