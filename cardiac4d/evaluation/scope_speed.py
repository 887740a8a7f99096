"""The shipped SCOPE-Net timed beside one of the paper's size, and the memory that a whole study takes."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import torch

from cardiac4d.evaluation.command import peak_gb_of_children, time_command
from cardiac4d.evaluation.scope import true_box
from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.progress import Progress, no_progress
from cardiac4d.radial.scope.config import CONFIGS
from cardiac4d.radial.scope.network import ScopeNet
from cardiac4d.radial.scope.networks import Networks
from cardiac4d.radial.scope.segmenter import Segmenter

_FRAMES = 40


def benchmark_network(runs: int, device: str | None, progress: Progress = no_progress) -> dict:
    """On the phantom, at FeEcho4D's size. The paper-size network is untrained, which does not change its speed."""
    progress(0, "Making the phantom")
    case = echo_phantom(frames=2, voxels=64, pixels=256).case()
    assert case.masks is not None
    with tempfile.TemporaryDirectory() as folder:
        progress(0.1, "Timing a study")
        phases = np.arange(_FRAMES) * 2 // _FRAMES  # the work is the same for any pictures with a heart in them
        study = replace(
            case,
            images=case.images[phases],
            masks=None,
            es_frame=_FRAMES // 2,
            drawn=np.zeros((_FRAMES, case.slices), bool),
        )
        write_case(study, Path(folder, "case"))
        study_s, _ = time_command("echo", Path(folder, "case"), device)

    progress(0.5, "Timing a frame")
    segmenter = Segmenter(device=device)
    paper = Networks(ScopeNet(CONFIGS["paper"]), segmenter.networks.detector, device)
    boxes = torch.tensor(np.array([true_box(mask) for mask in case.masks[0]])).float()
    one_pass = (
        torch.from_numpy(case.images[0]),
        boxes,
        torch.ones(case.slices, dtype=torch.bool),
        None,
        "thin",
        1,
        (False,),
    )
    with torch.inference_mode():
        times = {
            "compact_pass": _time(lambda: segmenter.networks.outline(*one_pass), runs),
            "whole_frame": _time(lambda: segmenter.frame(case.images[0]), runs),
            "paper_pass": _time(lambda: paper.outline(*one_pass), runs),
        }
    return {
        "device": segmenter.networks.device_description,
        "threads": torch.get_num_threads(),
        **times,
        "paper_pass_over_whole_frame": times["paper_pass"]["wall_s"] / times["whole_frame"]["wall_s"],
        "study_s": study_s,
        "study_peak_gb": peak_gb_of_children(),
    }


def _time(work: Callable[[], object], runs: int) -> dict[str, float]:
    walls, cpus = [], []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return {"wall_s": median(walls), "cpu_s": median(cpus)}
