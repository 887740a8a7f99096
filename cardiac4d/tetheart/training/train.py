"""All of TetHeart's training, from the cache to a checkpoint of each stage."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import torch

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.inference.loop import Stage, run_stage
from cardiac4d.tetheart.config import SLICE_STAGES, STEPS
from cardiac4d.tetheart.networks.model import TetHeart
from cardiac4d.tetheart.training.cache import fullest_of_each_patient, load_cache
from cardiac4d.tetheart.training.heart_stages import motion_losses, shape_losses
from cardiac4d.tetheart.training.slice_stages import encoder_losses, locator_losses


def train(
    model: TetHeart,
    cache: Path,
    checkpoints: Path,
    steps: Mapping[str, int] = STEPS,
    seed: int = 0,
    progress: Progress = no_progress,
) -> None:
    """Run the stages in turn, on the model's device. Each goes on from its checkpoint, where it has one."""
    cached = load_cache(cache)
    studies = fullest_of_each_patient(cached)
    cines = [study for study in cached if len(study.images) > 2]
    encoder = partial(encoder_losses, model.encoder, studies, model.config.image_size)
    slice_stages = [
        Stage("encoder", model.encoder, encoder, steps["encoder"], 3e-3),
        Stage("locator", model.locator, partial(locator_losses, model.locator, studies), steps["locator"], 3e-3),
    ]
    # The slice networks stay as they are from here on, which makes a step about twice as fast.
    heads = torch.nn.ModuleDict({n: part for n, part in model.named_children() if n not in SLICE_STAGES})
    heart_stages = [
        Stage("shape", heads, partial(shape_losses, model, studies), steps["shape"], 1e-3),
        Stage("motion", heads, partial(motion_losses, model, studies, cines), steps["motion"], 1.5e-3),
    ]
    checkpoints.mkdir(parents=True, exist_ok=True)
    for stage in slice_stages + heart_stages:
        model.eval().requires_grad_(False)
        stage.network.train().requires_grad_(True)
        if stage in slice_stages:
            stage.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        run_stage(stage, checkpoints, seed, progress)
