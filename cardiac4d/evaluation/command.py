"""Timing a whole `cardiac4d` process, as a user waits for it."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cardiac4d.errors import Refusal
from cardiac4d.results.layout import MEASUREMENTS


def time_command(name: str, source: Path, device: str | None = None) -> tuple[float, dict]:
    """The seconds that `cmr` or `echo` takes on `source`, and the measurements that it wrote."""
    options = ["--device", device] if device else []
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "cardiac4d", name, str(source), "--out", out, *options]
        started = time.perf_counter()
        process = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise Refusal(process.stderr.strip().splitlines()[-1])
        return seconds, json.loads((Path(out) / MEASUREMENTS).read_bytes())


def peak_gb_of_children() -> float | None:
    """The largest that any one of them grew; Windows does not keep it."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
