"""The whole `cmr` process timed beside diffeomorphic demons, the usual way to track a cine without a network."""

from pathlib import Path

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.evaluation.baselines.registration import demons, frame_image
from cardiac4d.evaluation.command import median_run, time_call, time_command
from cardiac4d.io.cine import read_cine


def benchmark_cmr(cine: Path, runs: int, device: str | None, progress: Progress = no_progress) -> dict:
    sequence = read_cine(cine)
    progress(0, "Timing cmr")
    run = median_run(lambda: time_command("cmr", cine, device=device), runs)
    ed_frame = run.measurements["ed_frame"]

    def register() -> None:
        for frame in range(sequence.frames):
            progress(frame / sequence.frames, "Timing demons")
            if frame != ed_frame:
                demons(frame_image(sequence, frame), frame_image(sequence, ed_frame))

    demons_s = time_call(register).seconds
    return {
        "shape": sequence.voxels.shape,
        "device": run.measurements["device"],
        "cmr_s": run.seconds,
        "cmr_steps_s": run.measurements["timings_s"],
        "cmr_peak_gb": run.peak_gb,
        "demons_s": demons_s,
        "times_faster": demons_s / run.seconds,
    }
