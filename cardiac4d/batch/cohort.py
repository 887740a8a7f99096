"""cohort.csv: a row for each study."""

import csv
import io
import itertools
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from cardiac4d.batch.find import Study
from cardiac4d.batch.study import Outcome
from cardiac4d.core.table import KEYS
from cardiac4d.results.layout import COHORT, COHORT_CHECKSUM, FORMAT_VERSION

_NUMBERS = ("ed_frame", "es_frame", *KEYS)
# What a spreadsheet would run as a formula, or turn into a date or another number.
_NOT_TEXT = re.compile(r"\s*[-+=@].*|(?![1-9]\d{0,10}$)\d[-\d\s.,:/%eE+]*", re.DOTALL)


def write_cohort(out: Path, studies: list[Study], outcomes: Mapping[Study, Outcome]) -> None:
    """The file is replaced at a stroke. One that the user has changed is kept under another name."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["study", "status", "reason", "warnings", *_NUMBERS, "estimates", "input", "format_version"])
    for study in studies:
        outcome = outcomes.get(study, Outcome())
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
