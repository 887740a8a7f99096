"""What the commands show: progress and warnings on standard error, results on standard output."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.progress import Progress

if TYPE_CHECKING:
    from cardiac4d.function.measurements import Measurements

LOG_INTERVAL_S = 5


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """On a terminal, one line that is rewritten and at last wiped. In a log, a line every few seconds."""
    on_terminal = sys.stderr.isatty()
    last_logged = time.monotonic()

    def rewrite(line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{line:<{width}.{width}}", end="\r", file=sys.stderr, flush=True)

    def show(fraction: float, step: str) -> None:
        nonlocal last_logged
        line = f"{fraction:4.0%} {step}"
        if on_terminal:
            rewrite(line)
        elif time.monotonic() - last_logged >= LOG_INTERVAL_S:
            print(line, file=sys.stderr, flush=True)
            last_logged = time.monotonic()

    try:
        yield show
    finally:
        if on_terminal:
            rewrite("")


def print_results(measurements: "Measurements", out: Path, truth: "Measurements | None" = None) -> None:
    for warning in measurements.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    tables = [measurements.rows()]
    if truth:
        tables.append(truth.rows())
        print(f"{'':33}{'Measured':>9}{'True':>9}")
    for rows in zip(*tables, strict=True):
        print(f"{rows[0].name:33}{''.join(f'{row.text:>9}' for row in rows)} {rows[0].unit}")
    # Standard error escapes what the console's encoding lacks, where standard output would raise.
    print(f"Results are in {out}; open report.html to check the contours.", file=sys.stderr)
