"""`live` fed by a plain pyigtl server on loopback, timed beside one demons registration of the same stack."""

import json
import subprocess
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from threading import Event

import pyigtl

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.evaluation.baselines.registration import demons, frame_image
from cardiac4d.evaluation.command import command_line, time_call
from cardiac4d.io.cine import read_cine
from cardiac4d.live.address import LOOPBACK
from cardiac4d.live.replay import cine_shots, in_real_time
from cardiac4d.results.layout import MEASUREMENTS

RATE_HZ = 30
FRAMES = 600


def benchmark_live(cine: Path, runs: int, device: str | None, progress: Progress = no_progress) -> dict:
    sequence = read_cine(cine)
    results, demons_ms = [], []
    for run in range(runs):
        progress(run / runs, "Streaming")
        results.append(stream(cine, sequence, device))
        progress((run + 0.8) / runs, "Timing demons")
        # A cine starts at end-diastole, and systole takes about a third of it.
        pair = frame_image(sequence, max(sequence.frames // 3, 1)), frame_image(sequence, 0)
        demons_ms.append(1000 * time_call(partial(demons, *pair)).seconds)

    latency_ms = {name: median(result["latency_ms"][name] for result in results) for name in ("median", "p95")}
    processed = sum(result["frames_received"] - result["frames_dropped"] for result in results)
    return {
        "shape": sequence.voxels.shape,
        "device": results[-1]["device"],
        "rate_hz": RATE_HZ,
        "frames_sent": runs * FRAMES,
        "dropped_percent": 100 * (1 - processed / (runs * FRAMES)),
        "latency_ms": latency_ms,
        "demons_ms": median(demons_ms),
        "times_faster": median(demons_ms) / latency_ms["median"],
        "lv_ef_percent": results[-1]["lv"]["ef_percent"],
    }


def stream(cine: Path, sequence: ImageSequence, device: str | None, frames: int = FRAMES) -> dict:
    """Send the middle slice to a `live` process, and return its measurements.json."""
    server = pyigtl.OpenIGTLinkServer(port=0)
    address = f"{LOOPBACK}:{server.server_address[1]}"
    with tempfile.TemporaryDirectory() as out:
        command = command_line("live", cine, "--connect", address, "--out", out, device=device)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as live:
            try:
                while not server.is_connected() and live.poll() is None:
                    time.sleep(0.05)
                for shot in in_real_time(islice(cine_shots(sequence, 1, None, RATE_HZ), frames), Event()):
                    if live.poll() is not None:
                        break
                    message = pyigtl.ImageMessage(shot.voxels, shot.index_to_lps, "lps", shot.stamp_s, "Slice")
                    server.send_message(message, wait=False)
                time.sleep(0.2)  # the server sends from a queue, and would lose what is left there
            finally:
                server.stop()
            _, errors = live.communicate()
        result = json.loads((Path(out) / MEASUREMENTS).read_bytes()) if live.returncode == 0 else None
    if result is None or result["latency_ms"]["median"] is None:
        raise Refusal(errors.strip().splitlines()[-1])
    return result
