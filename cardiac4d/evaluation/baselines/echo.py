"""Echo: our fit beside the other ways from masks to volumes, at ED and ES."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.evaluation.baselines.axis_error import score_axis_errors
from cardiac4d.evaluation.baselines.simpson import simpson_ml
from cardiac4d.evaluation.baselines.surfaces import SURFACES, Surfaces
from cardiac4d.evaluation.echo import at_angles, cavity_ml, radial_dice, true_volumes
from cardiac4d.evaluation.echo_phantoms import random_phantom, roughen
from cardiac4d.evaluation.metrics import ef_error, means
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.radial.masks import mesh_masks

Scores = dict[str, dict[str, float]]  # by method, and then by figure


def compare_case(case: RadialCase, progress: Progress = no_progress) -> dict[str, Scores]:
    """On ED and ES."""
    frames = list(true_volumes(case)[1])
    assert case.masks is not None
    case = replace(case, images=case.images[frames], masks=case.masks[frames], drawn=case.drawn[frames])
    progress(0, "Comparing on all masks")
    from_all = _compare(case, case)
    progress(0.5, "Comparing on 4 angles")
    return {"all masks": from_all, "4 angles": _compare(replace(case, drawn=at_angles(case, 4)), case)}


def compare_phantoms(seeds: Sequence[int], progress: Progress = no_progress) -> dict[str, dict]:
    """Means over the seeds, always against the clean masks; and what a wrong axis does to our fit."""
    phantoms = [random_phantom(seed, frames=2) for seed in seeds]
    runs = []
    for done, (seed, phantom) in enumerate(zip(seeds, phantoms, strict=True)):
        progress(done / len(seeds), "Comparing")
        case = phantom.case(images=False)
        runs.append({**compare_case(case), "ragged": _compare(roughen(case, seed), case)})
    figures = {
        trial: {method: means([run[trial][method] for run in runs]) for method in scores}
        for trial, scores in runs[0].items()
    }
    return {**figures, "axis errors": score_axis_errors(phantoms)}


def _compare(given: RadialCase, truth: RadialCase) -> Scores:
    assert given.masks is not None and truth.masks is not None
    true_ml = [cavity_ml(masks, truth.grid) for masks in truth.masks]
    scores = {name: _score_surfaces(method, given, truth.masks, true_ml) for name, method in SURFACES.items()}
    for name, crossing in (("Simpson, one plane", 0), ("Simpson, two planes", (given.slices - 1) // 2)):
        scores[name] = _errors([simpson_ml(masks[0], masks[crossing], given.grid) for masks in given.masks], true_ml)
    return scores


def _score_surfaces(method: Surfaces, given: RadialCase, truth: np.ndarray, true_ml: list[float]) -> dict[str, float]:
    assert given.masks is not None
    started = time.process_time()
    hearts = [method(masks, drawn, given.grid) for masks, drawn in zip(given.masks, given.drawn, strict=True)]
    seconds = time.process_time() - started
    dices = radial_dice((mesh_masks(heart, given.grid)[0] for heart in hearts), truth)
    cavities = [heart.meshes["lv"] for heart in hearts]
    volumes_ml = [enclosed_volume(mesh.points, mesh.triangles).item() / 1000 for mesh in cavities]
    return {**dices, **_errors(volumes_ml, true_ml), "cpu_s_a_frame": seconds / len(hearts)}


def _errors(volumes_ml: list[float], true_ml: list[float]) -> dict[str, float]:
    return {"ef_error": ef_error(volumes_ml, true_ml), "edv_bias_percent": 100 * (volumes_ml[0] / true_ml[0] - 1)}
