"""`batch` timed beside calling `cmr` for each study, with its memory as it goes."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from cardiac4d.batch.find import find_studies
from cardiac4d.errors import Refusal
from cardiac4d.evaluation.command import time_command
from cardiac4d.progress import Progress, no_progress
from cardiac4d.results.layout import MEASUREMENTS

_SAMPLE_EVERY_S = 0.25


def benchmark_batch(folder: Path, device: str | None, progress: Progress = no_progress) -> dict:
    """Both are timed as whole processes, and write the same files."""
    with tempfile.TemporaryDirectory() as out:
        studies = find_studies(folder, Path(out))
        batch_s, peak_gb = _time_batch(folder, Path(out), device, len(studies), progress)
    cmr_s = 0.0
    for done, study in enumerate(studies):
        progress(0.3 + 0.7 * done / len(studies), "Timing cmr")
        seconds, measurements = time_command("cmr", study.path, device)
        cmr_s += seconds
    return {
        "studies": len(studies),
        "device": measurements["device"],
        "batch_s_a_study": batch_s / len(studies),
        "cmr_s_a_study": cmr_s / len(studies),
        "times_faster": cmr_s / batch_s,
        "batch_peak_gb_by_quarter": peak_gb,
    }


def _time_batch(folder: Path, out: Path, device: str | None, studies: int, progress: Progress) -> tuple[float, list]:
    """The seconds, and the most that all its processes held together during each quarter of the studies."""
    options = ["--device", device] if device else []
    command = [sys.executable, "-m", "cardiac4d", "batch", str(folder), "--out", str(out), *options]
    peak_gb, started = [0.0] * 4, time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            share = _finished(out) / studies
            progress(0.3 * share, "Timing batch")
            with suppress(psutil.Error):  # a process has just ended
                held = sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
                quarter = min(int(4 * share), 3)
                peak_gb[quarter] = max(peak_gb[quarter], round(held / 1e9, 2))
            time.sleep(_SAMPLE_EVERY_S)
    seconds = time.perf_counter() - started
    if _finished(out) < studies:
        raise Refusal("Some of the studies cannot be analysed; run `batch` to see which, and leave them out.")
    return seconds, peak_gb


def _finished(out: Path) -> int:
    return len(list(out.glob(f"*/{MEASUREMENTS}")))
