"""A folder of studies to a results folder each, and cohort.csv with a row for each."""

import csv
import io
import itertools
import json
import re
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cardiac4d.batch.find import CohortStudy, find_studies
from cardiac4d.batch.worker import BatchSettings, StudyOutcome, analyse
from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import APEX, SEGMENT_QUANTITIES
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.table import INTERVAL_KEYS, KEYS
from cardiac4d.results.export import check_exports
from cardiac4d.results.folder import locked
from cardiac4d.results.layout import COHORT, COHORT_CHECKSUM, FORMAT_VERSION

_BY_SEGMENT = (f"segment_{number}.{name}" for name in SEGMENT_QUANTITIES for number in range(1, APEX + 1))
_INTERVALS = (f"{key}.{end}" for key in INTERVAL_KEYS for end in ("low", "high"))
_NUMBERS = ("ed_frame", "es_frame", *KEYS, *_INTERVALS, *_BY_SEGMENT)
# What a spreadsheet would run as a formula, or turn into a date or another number.
_NOT_TEXT = re.compile(r"\s*[-+=@].*|(?![1-9]\d{0,10}$)\d[-\d\s.,:/%eE+]*", re.DOTALL)


def write_cohort(out: Path, studies: list[CohortStudy], outcomes: Mapping[CohortStudy, StudyOutcome]) -> None:
    """The file is replaced at a stroke. One that the user has changed is kept under another name."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["study", "status", "reason", "warnings", *_NUMBERS, "estimates", "input", "format_version"])
    for study in studies:
        outcome = outcomes.get(study, StudyOutcome())
        status = "failed" if outcome.reason else "ok" if outcome.numbers else "pending"
        numbers = [f"{outcome.numbers[key]:.6g}" if key in outcome.numbers else "" for key in _NUMBERS]
        name, reason, warnings, source = map(
            _as_text, (study.name, outcome.reason, " ".join(outcome.warnings), study.relative)
        )
        writer.writerow([name, status, reason, warnings, *numbers, " ".join(outcome.estimates), source, FORMAT_VERSION])
    text = table.getvalue()
    # Without the mark, Excel misreads accents.
    content = text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")

    _keep_if_changed(out)
    unfinished = out / f".{COHORT}.unfinished"
    unfinished.write_bytes(content)
    unfinished.replace(out / COHORT)
    (out / COHORT_CHECKSUM).write_text(_checksum(content), encoding="utf-8")


def _as_text(text: str) -> str:
    text = text.replace("\r", " ").replace("\n", " ")
    text = re.sub(r";(?=[\s\"]*[-+=@])", ";'", text)  # in some languages, a semicolon starts a cell
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text


def _keep_if_changed(out: Path) -> None:
    path, record = out / COHORT, out / COHORT_CHECKSUM
    if path.exists() and not (record.exists() and record.read_text(encoding="utf-8") == _checksum(path.read_bytes())):
        names = (path.with_stem(f"{path.stem}-edited-{number}") for number in itertools.count(1))
        path.rename(next(name for name in names if not name.exists()))


def _checksum(content: bytes) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, "crc32": zlib.crc32(content)})


_WRITE_EVERY_S = 2


def run_batch(
    folder: Path,
    out: Path,
    settings: BatchSettings,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> dict[CohortStudy, StudyOutcome]:
    """scheduler: the address of a running cluster, whose workers see the same paths. workers: for a local one."""
    try:
        from cardiac4d.batch.cluster import connect, dispatch, local_cluster
    except ImportError as error:
        raise Refusal(f"A batch needs Dask ({error}); install Cardiac4D's extra `all`.") from error
    check_exports(settings.exports)
    if settings.weights:
        settings = replace(settings, weights=settings.weights.resolve(strict=True))
    folder, out = folder.resolve(), out.resolve()
    progress(0, "Finding the studies")
    studies = find_studies(folder, out)
    _spare_the_studies(folder, studies, out)

    outcomes: dict[CohortStudy, StudyOutcome] = {}

    def show(workers: int) -> None:
        failed = sum(bool(outcome.reason) for outcome in outcomes.values())
        state = f"workers: {workers}" if workers else "waiting for a worker"
        progress(len(outcomes) / len(studies), f"{len(outcomes)} of {len(studies)} studies; failed: {failed}; {state}")

    progress(0, "Starting the workers")
    with locked(out), connect(scheduler) if scheduler else local_cluster(len(studies), workers) as client:
        write_cohort(out, studies, outcomes)  # no number stands until its input has been checked
        written = time.monotonic()
        try:
            for study, outcome in dispatch(client, studies, partial(analyse, out=out, settings=settings), show):
                outcomes[study] = outcome
                if time.monotonic() - written > _WRITE_EVERY_S:
                    with suppress(PermissionError):  # on Windows, while a spreadsheet has it open
                        write_cohort(out, studies, outcomes)
                    written = time.monotonic()
        finally:
            write_cohort(out, studies, outcomes)
    return {study: outcomes[study] for study in studies}


def _spare_the_studies(folder: Path, studies: list[CohortStudy], out: Path) -> None:
    """Results among a study's own files would count as a change to it."""
    if folder.is_relative_to(out) and any(folder.is_relative_to(out / study.name) for study in studies):
        out = folder
    if out == folder or any(out.is_relative_to(study.path.resolve()) for study in studies):
        raise Refusal("The results would lie among a study's own files; give a folder for them outside the studies.")
