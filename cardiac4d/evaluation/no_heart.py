"""How often SCOPE-Net outlines a ventricle in generated pictures that have none, and in some that have one."""

import numpy as np
import torch

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.evaluation.scope import true_box
from cardiac4d.radial.scope.segmenter import Segmenter
from cardiac4d.radial.scope.training.anatomy import simulate, simulate_chest
from cardiac4d.radial.scope.training.decoys import decoy
from cardiac4d.radial.scope.training.scanner import scanned

_SIZE = 128
_SEED = 2024
_LIKELY_BOX = np.array([0.3, 0.2, 0.7, 0.8])  # in shares of the side: where a ventricle would be


def count_finds(segmenter: Segmenter, progress: Progress = no_progress, count: int = 200) -> dict[str, dict[str, int]]:
    """Each picture is judged by itself. They are new draws from the generators that the networks trained on."""
    kinds = {"chests": _chest, "noise, patterns and text": _decoy, "hearts": _heart}
    figures = {}
    with torch.random.fork_rng(devices=[]):
        for done, (kind, draw) in enumerate(kinds.items()):
            progress(done / len(kinds), f"Evaluating {kind}")
            torch.manual_seed(_SEED)
            drawn = [((255 * grey).byte().numpy(), box) for grey, box in (draw() for _ in range(count))]
            figures[kind] = {
                "pictures": count,
                "found": sum(bool(segmenter.picture(picture).found) for picture, _ in drawn),
                "found_with_a_box": sum(bool(segmenter.picture(picture, box).found) for picture, box in drawn),
            }
    return figures


def _chest() -> tuple[torch.Tensor, np.ndarray]:
    return _harshly_scanned(simulate_chest(_SIZE)), _LIKELY_BOX * _SIZE


def _decoy() -> tuple[torch.Tensor, np.ndarray]:
    grey = decoy()
    return grey, _LIKELY_BOX * len(grey)


def _heart() -> tuple[torch.Tensor, np.ndarray]:
    grey, _, ventricle = simulate(torch.pi * torch.rand(1), _SIZE)[0]
    return _harshly_scanned(grey), true_box((ventricle > 0.5).numpy())


def _harshly_scanned(grey: torch.Tensor) -> torch.Tensor:
    return scanned(grey[None], torch.ones(1), torch.ones(1), zoom=0.6)[0].clamp(0, 1)
