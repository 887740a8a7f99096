"""The long-axis network's training: on simulated images, and then on its own contours of real cines."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.inference.loop import Stage, run_stage
from cardiac4d.longaxis.network import LongAxisNet
from cardiac4d.longaxis.training.batches import Sources, losses, self_labelled, short_axis, simulated
from cardiac4d.longaxis.training.self_training import self_label


def train(
    network: LongAxisNet,
    sources: Sources,
    cines: Collection[Tensor],
    checkpoints: Path,
    steps: int,
    seed: int = 0,
    progress: Progress = no_progress,
) -> None:
    """steps: on simulated images; self-training takes half as many again. Each stage goes on from its checkpoint."""
    checkpoints.mkdir(parents=True, exist_ok=True)
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]

    def first() -> dict[str, Tensor]:
        return losses(network, simulated(sources, 10), short_axis(sources, 2))

    def later(crops: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return losses(network, simulated(sources, 6), short_axis(sources, 1), self_labelled(crops, labels, 5))

    run_stage(Stage("simulated", network, first, steps, 3e-3, replayable=True), checkpoints, seed, progress)
    progress(0, "Contouring the real cines")
    batches = partial(later, *self_label(network, cines))
    run_stage(Stage("self-training-1", network, batches, steps // 2, 1.5e-3, True), checkpoints, seed, progress)
