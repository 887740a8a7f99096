"""The whole `cmr` process timed beside diffeomorphic demons, the usual way to track a cine without a network."""

import time
from pathlib import Path
from statistics import median

import numpy as np
import SimpleITK as sitk

from cardiac4d.evaluation.command import time_command
from cardiac4d.io.cine import read_cine
from cardiac4d.progress import Progress, no_progress
from cardiac4d.sequence import ImageSequence

_DEMONS_LEVELS = ((4, 60), (2, 40), (1, 20))  # in-plane shrink factor, and steps


def benchmark_cmr(cine: Path, runs: int, device: str | None, progress: Progress = no_progress) -> dict:
    sequence = read_cine(cine)
    progress(0, "Timing cmr")
    commands = [time_command("cmr", cine, device) for _ in range(runs)]
    seconds, measurements = [elapsed for elapsed, _ in commands], commands[-1][1]

    ed_frame = measurements["ed_frame"]
    started = time.perf_counter()
    for frame in range(sequence.frames):
        progress(frame / sequence.frames, "Timing demons")
        if frame != ed_frame:
            demons(frame_image(sequence, frame), frame_image(sequence, ed_frame))
    demons_s = time.perf_counter() - started
    return {
        "shape": sequence.voxels.shape,
        "device": measurements["device"],
        "cmr_s": median(seconds),
        "cmr_runs_s": seconds,
        "cmr_steps_s": measurements["timings_s"],
        "demons_s": demons_s,
        "times_faster": demons_s / median(seconds),
    }


def demons(fixed: sitk.Image, moving: sitk.Image) -> sitk.Image:
    """The displacement field, coarse to fine. A stack has too few slices to shrink across them."""
    field = None
    for shrink, steps in _DEMONS_LEVELS:
        small_fixed, small_moving = (sitk.BinShrink(image, (shrink, shrink, 1)) for image in (fixed, moving))
        registration = sitk.DiffeomorphicDemonsRegistrationFilter()
        registration.SetNumberOfIterations(steps)
        start: list = [] if field is None else [sitk.Resample(field, small_fixed)]
        field = registration.Execute(small_fixed, small_moving, *start)
    return field


def frame_image(sequence: ImageSequence, frame: int) -> sitk.Image:
    image = sitk.GetImageFromArray(sequence.voxels[frame].astype(np.float32))
    image.SetSpacing(sequence.spacing_mm.tolist())
    return image
