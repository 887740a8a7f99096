"""The echo method on phantoms of random shape, drawn well and badly."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.evaluation.echo import score_case
from cardiac4d.phantom.echo import EchoPhantom, echo_phantom


def score_phantoms(seeds: Sequence[int], progress: Progress = no_progress) -> dict[str, dict]:
    """For each trial, the mean and the worst over the seeds, and each seed's `score_case`."""
    trials: dict[str, dict[int, dict]] = {}
    for done, seed in enumerate(seeds):
        progress(done / len(seeds), "Evaluating")
        centred = random_phantom(seed, frames=2).case(images=False)
        askew = random_phantom(seed, frames=2, tilt_degrees=20, off_centre_mm=2).case(images=False)
        scores = {
            "clean": score_case(centred),
            "ragged": score_case(roughen(centred, seed)),
            "tilted and off-centre": score_case(askew),
            "4 angles": score_case(centred, angles=4),
            "4 angles, tilted and off-centre": score_case(askew, angles=4),
            "ED and ES of 40 frames": score_case(random_phantom(seed, frames=40).case(), two_frames=True),
        }
        for trial, score in scores.items():
            trials.setdefault(trial, {})[seed] = score
    return {trial: {**_summary(list(by_seed.values())), "seeds": by_seed} for trial, by_seed in trials.items()}


def _summary(scores: list[dict[str, float]]) -> dict[str, dict[str, float]]:
    figures = {name: np.array([score[name] for score in scores]) for name in scores[0]}
    figures["ef_error"] = np.abs(figures.pop("ef_percent") - figures.pop("masks_ef_percent"))
    return {
        "mean": {name: float(values.mean()) for name, values in figures.items()},
        "worst": {name: float(values.min() if "dice" in name else values.max()) for name, values in figures.items()},
    }


def random_phantom(seed: int, frames: int, tilt_degrees: float = 0, off_centre_mm: float = 0) -> EchoPhantom:
    length_mm, width, oval, bend, ef_percent = np.random.default_rng(seed).uniform(
        (15, 0.5, 0, 0, 30), (25, 0.8, 0.15, 0.06, 72)
    )
    return echo_phantom(
        frames=frames,
        length_mm=length_mm,
        width=width,
        oval=oval,
        bend=bend,
        ef_percent=ef_percent,
        tilt_degrees=tilt_degrees,
        off_centre_mm=off_centre_mm,
        seed=seed,
    )


def roughen(case: RadialCase, seed: int, pixels: float = 0.8) -> RadialCase:
    """Each mask warped on its own, by a slow wobble of this many pixels (root mean square) and a fine one of half."""
    assert case.masks is not None
    random = np.random.default_rng(seed)
    shape = np.array(case.masks.shape[2:])

    def wobble(cells: int) -> np.ndarray:
        field = ndimage.zoom(random.normal(size=(cells, cells)), shape / cells, order=1)
        return field / field.std()

    masks = np.empty_like(case.masks)
    for place in np.ndindex(case.drawn.shape):
        warp = [indices + pixels * (wobble(8) + wobble(60) / 2) for indices in np.indices(tuple(shape))]
        masks[place] = ndimage.map_coordinates(case.masks[place], warp, order=0)
    return replace(case, masks=masks)
