"""`batch` timed beside calling `cmr` for each study, with its memory as it goes."""

import tempfile
from pathlib import Path

from cardiac4d.batch.find import find_studies
from cardiac4d.core.errors import Refusal
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.evaluation.command import command_line, time_command, time_process
from cardiac4d.results.layout import MEASUREMENTS


def benchmark_batch(folder: Path, device: str | None, progress: Progress = no_progress) -> dict:
    """Both are timed as whole processes, and write the same files."""
    with tempfile.TemporaryDirectory() as out:
        studies = find_studies(folder, Path(out))
        batch_s, peak_gb = _time_batch(folder, Path(out), device, len(studies), progress)
    runs = []
    for done, study in enumerate(studies):
        progress(0.3 + 0.7 * done / len(studies), "Timing cmr")
        runs.append(time_command("cmr", study.path, device=device))
    cmr_s = sum(run.seconds for run in runs)
    return {
        "studies": len(studies),
        "device": runs[-1].measurements["device"],
        "batch_s_a_study": batch_s / len(studies),
        "cmr_s_a_study": cmr_s / len(studies),
        "times_faster": cmr_s / batch_s,
        "batch_peak_gb_by_quarter": peak_gb,
    }


def _time_batch(folder: Path, out: Path, device: str | None, studies: int, progress: Progress) -> tuple[float, list]:
    """The seconds, and the most that all its processes held together during each quarter of the studies."""
    peak_gb = [0.0] * 4

    def watch(held_gb: float) -> None:
        share = _finished(out) / studies
        progress(0.3 * share, "Timing batch")
        quarter = min(int(4 * share), 3)
        peak_gb[quarter] = max(peak_gb[quarter], round(held_gb, 2))

    run = time_process(command_line("batch", folder, "--out", out, device=device), watch)
    if _finished(out) < studies:
        raise Refusal("Some of the studies cannot be analysed; run `batch` to see which, and leave them out.")
    return run.seconds, peak_gb


def _finished(out: Path) -> int:
    return len(list(out.glob(f"*/{MEASUREMENTS}")))
