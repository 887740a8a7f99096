"""Echo: what a wrong axis does to the result, when the masks on the wrong slices are true."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import WALL
from cardiac4d.evaluation.metrics import dice, ef_percent, means
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.echo import EchoPhantom
from cardiac4d.radial.masks import mesh_masks
from cardiac4d.radial.reconstruct import reconstruct
from cardiac4d.radial.slicing import grid_about

_ERROR_MM = 5
_HEADINGS = np.radians([0, 100, 200, 300])  # of a sideways error
# How much of the error moves the apex and the base sideways, and how much moves both along the axis.
_KINDS = {"none": (0, 0, 0), "along": (0, 0, 1), "apex": (1, 0, 0), "base": (0, 1, 0), "sideways": (1, 1, 0)}


def score_axis_errors(phantoms: Sequence[EchoPhantom]) -> dict[str, dict[str, float]]:
    """For each kind of error, from all masks and from 4 angles: a summary over the phantoms and four headings."""
    runs: dict[str, list[dict[str, float] | None]] = {}
    for phantom in phantoms:
        across, other, down = phantom.grid.to_lps[:3, :3].T
        for kind, (at_apex, at_base, along) in _KINDS.items():
            for heading in _HEADINGS if at_apex or at_base else _HEADINGS[:1]:
                sideways = np.cos(heading) * across + np.sin(heading) * other
                apex = phantom.apex + _ERROR_MM * (at_apex * sideways + along * down)
                base = phantom.base + _ERROR_MM * (at_base * sideways + along * down)
                for given, slices in (("all masks", None), ("4 angles", (0, 9, 18, 27))):
                    runs.setdefault(f"{kind}, {given}", []).append(score_about(phantom, apex, base, slices))
    return {trial: _summary(scores) for trial, scores in runs.items()}


def score_about(
    phantom: EchoPhantom, apex: np.ndarray, base: np.ndarray, slices: Sequence[int] | None = None
) -> dict[str, float] | None:
    """Against the true meshes, with Dice on slices about the true axis. None where the masks are refused."""
    case = replace(phantom, grid=grid_about(phantom.sequence, apex, base)).case(images=False, slices=slices)
    try:
        heart, _ = reconstruct(case, {})
    except Refusal:
        return None
    measured, true_ml = measure(heart), phantom.volumes_ml["lv"]
    walls = (mesh_masks(one, phantom.grid, range(0, phantom.grid.slices - 1, 4)) for one in (heart, phantom.heart))
    return {
        "wall_dice": dice(*(masks == WALL for masks in walls)),
        "ef_error": abs(measured.ventricles["lv"].ef_percent - ef_percent(true_ml)),
        "warned": bool(measured.warnings),
    }


def _summary(runs: list[dict[str, float] | None]) -> dict[str, float]:
    scores = [score for score in runs if score]
    counts = {"runs": len(runs), "refused": runs.count(None), "warned": sum(score["warned"] for score in scores)}
    if not scores:
        return counts
    worst = {
        "worst_ef_error": max(score["ef_error"] for score in scores),
        "worst_unwarned_ef_error": max((score["ef_error"] for score in scores if not score["warned"]), default=0),
    }
    return means(scores) | counts | worst
