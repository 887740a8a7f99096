"""The tables that grow with a run, written as it goes."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cardiac4d.core.structures import STRUCTURES
from cardiac4d.live.beats import Beat, Moment
from cardiac4d.results.layout import BEATS, VOLUMES
from cardiac4d.results.tables import csv_cell

_VENTRICLE_COLUMNS = [(key, name) for key in ("lv", "rv") for name in ("edv_ml", "esv_ml", "ef_percent")]


class Journal:
    def __init__(self, volumes: TextIO, beats: TextIO) -> None:
        self._volumes, self._beats = (csv.writer(file, lineterminator="\n") for file in (volumes, beats))
        self._volumes.writerow(["frame", "time_ms", *(f"{key}_ml" for key in STRUCTURES)])
        self._beats.writerow(["ed_frame", "es_frame", "time_ms", "heart_rate_bpm", *map("_".join, _VENTRICLE_COLUMNS)])

    def add_moment(self, moment: Moment) -> None:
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
