"""Both networks, from the data folders to their weights."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.inference.loop import Stage, run_stage
from cardiac4d.io.camus import is_camus
from cardiac4d.radial.scope.network import Detector, ScopeNet
from cardiac4d.radial.scope.training.detector_stage import detector_losses
from cardiac4d.radial.scope.training.examples import Pool
from cardiac4d.radial.scope.training.scope_stage import scope_losses

_MOST_HEARTS, _STEPS_A_HEART = 1600, 4
_SCOPE_RATE, _DETECTOR_RATE = 3e-3, 1.5e-3
_FINE_TUNING = 0.3  # of those rates


def train(
    network: ScopeNet,
    detector: Detector,
    data: Sequence[Path],
    checkpoints: Path,
    steps: Mapping[str, int],
    *,
    fine_tuning: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
) -> None:
    """data: CAMUS, and folders for `read_labelled`. Simulated hearts are always mixed in."""
    torch.manual_seed(seed)
    pool, rows = Pool(), network.config.size[0]
    for folder in data:
        progress(0, "Reading the studies")
        (pool.add_camus if is_camus(folder) else pool.add_cases)(folder, round(0.73 * rows))
    hearts = min(_MOST_HEARTS, 1 + max(steps.values()) // _STEPS_A_HEART)
    pool.add_simulated(hearts, round(0.58 * rows), progress)

    checkpoints.mkdir(parents=True, exist_ok=True)
    gentleness = _FINE_TUNING if fine_tuning else 1
    for name, model, losses, rate in (
        ("scope", network, partial(scope_losses, network, pool), _SCOPE_RATE),
        ("detector", detector, partial(detector_losses, detector, pool), _DETECTOR_RATE),
    ):
        model.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        run_stage(Stage(name, model, losses, steps[name], gentleness * rate), checkpoints, seed, progress)
