"""The shipped SCOPE-Net timed beside one of the paper's size."""

from functools import partial

import numpy as np
import torch

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.evaluation.command import median_run, time_call
from cardiac4d.evaluation.scope import true_box
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.scope.config import CONFIGS
from cardiac4d.radial.scope.network import ScopeNet
from cardiac4d.radial.scope.networks import EchoNetworks
from cardiac4d.radial.scope.segmenter import Segmenter


def benchmark_network(runs: int, device: str | None, progress: Progress = no_progress) -> dict:
    """On the phantom, at FeEcho4D's size. The paper-size network is untrained, which does not change its speed."""
    progress(0, "Making the phantom")
    case = echo_phantom(frames=2, voxels=64, pixels=256).case()
    assert case.masks is not None
    progress(0.5, "Timing a frame")
    segmenter = Segmenter(device=device)
    paper = EchoNetworks(ScopeNet(CONFIGS["paper"]), segmenter.networks.detector, device)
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
    works = {
        "compact_pass_s": lambda: segmenter.networks.outline(*one_pass),
        "whole_frame_s": lambda: segmenter.frame(case.images[0]),
        "paper_pass_s": lambda: paper.outline(*one_pass),
    }
    with torch.inference_mode():
        segmenter.frame(case.images[1])  # the first passes are slow
        times = {name: median_run(partial(time_call, work), runs).seconds for name, work in works.items()}
    return {
        "device": segmenter.networks.device_description,
        "threads": torch.get_num_threads(),
        **times,
        "paper_pass_over_whole_frame": times["paper_pass_s"] / times["whole_frame_s"],
    }
