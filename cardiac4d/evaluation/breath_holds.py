"""What taking out the shifts between breath-holds gains, on a phantom whose slices are moved at random."""

from dataclasses import replace

import numpy as np

from cardiac4d.cmr import find_heart
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.evaluation.metrics import dice, means
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.cmr import CmrPhantom, cmr_phantom
from cardiac4d.tetheart.tracker import Tracker

_STACKS = ((11, 10), (6, 18))  # slices, and the millimetres between them
_SPREADS_MM = (0, 2, 4)
_DRAWS = 5
_FINER = 5  # planes for each slice, since the meshes are compared between the slices too


def score_breath_holds(tracker: Tracker, progress: Progress = no_progress) -> dict[str, dict[str, dict[str, float]]]:
    """By stack and then by the shifts' standard deviation: means of `score_shifted` over the draws."""
    figures: dict[str, dict] = {}
    for done, (slices, slice_mm) in enumerate(_STACKS):
        progress(done / len(_STACKS), "Evaluating")
        phantom = cmr_phantom(frames=2, slices=slices, slice_mm=slice_mm)
        figures[f"{slices} slices, {slice_mm} mm apart"] = {
            f"{mm} mm": means([score_shifted(phantom, mm, seed, tracker) for seed in range(_DRAWS if mm else 1)])
            for mm in _SPREADS_MM
        }
    return figures


def score_shifted(phantom: CmrPhantom, spread_mm: float, seed: int, tracker: Tracker) -> dict[str, float]:
    """The wall's Dice with the unshifted true wall, in 3D; and the LV's EF error. Slices move by whole pixels."""
    cine = phantom.sequence
    moves = np.random.default_rng(seed).normal(0, spread_mm / cine.spacing_mm[0], (cine.slices, 2)).round().astype(int)
    voxels = np.stack([np.roll(cine.voxels[:, index], move, (1, 2)) for index, move in enumerate(moves)], 1)
    heart = find_heart(tracker, replace(cine, voxels=voxels, keyframes_only=True))

    def wall(of: BeatingHeart) -> np.ndarray:
        return rasterise(
            of.meshes["myo"], cine.index_to_lps / (1, 1, _FINER, 1), (_FINER * cine.slices, *voxels.shape[2:])
        )

    ef_percent, true_percent = (measure(one).ventricles["lv"].ef_percent for one in (heart, phantom.heart))
    return {
        "dice_as_acquired": dice(wall(heart), wall(phantom.heart)),
        "dice_aligned": dice(wall(heart.aligned), wall(phantom.heart)),
        "ef_error_lv": abs(ef_percent - true_percent),
    }
