"""How well the echo method's meshes match a case's masks, with all of them given or only some."""

from dataclasses import replace
from functools import partial

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.evaluation.metrics import dice
from cardiac4d.function.measure import measure
from cardiac4d.radial.case import CAVITY, WALL, RadialCase, RadialGrid
from cardiac4d.radial.mesh_masks import mesh_masks
from cardiac4d.radial.reconstruct import reconstruct


def score_case(
    case: RadialCase, *, angles: int | None = None, two_frames: bool = False, polish_steps: int = 0
) -> dict[str, float]:
    """Dice, volumes and EF against the masks of the frames that are wholly drawn. The last slice is left out.

    angles: give the method only this many slices, evenly spread.
    two_frames: give it only ED and ES, and take Dice on the other frames.
    """
    whole = np.flatnonzero(case.drawn[:, :-1].all(axis=1))
    if case.masks is None or len(whole) < 2:
        raise Refusal("Evaluation needs every slice drawn in at least two frames; give a case that has them.")
    true_ml = np.array([cavity_ml(case.masks[frame], case.grid) for frame in whole])
    ed, es = (
        np.searchsorted(whole, named) if named in whole.tolist() else found
        for named, found in ((case.ed_frame, true_ml.argmax()), (case.es_frame, true_ml.argmin()))
    )
    given = case.drawn.copy()
    if angles:
        given &= np.isin(np.arange(case.slices), np.arange(angles) * (case.slices - 1) // angles)
    if two_frames:
        given &= np.isin(np.arange(case.frames), whole[[ed, es]])[:, None]
    scored = [frame for frame in whole if not (two_frames and given[frame].any())]

    shown = replace(case, masks=case.masks * given[..., None, None], drawn=given)
    heart, _ = reconstruct(shown, {}, polish_steps=polish_steps)
    fitted, measured = mesh_masks(heart, case.grid), measure(heart)
    dices = {
        name: float(np.mean([dice(fitted[frame, :-1] == value, case.masks[frame, :-1] == value) for frame in scored]))
        for name, value in (("wall_dice", WALL), ("cavity_dice", CAVITY))
    }
    errors_ml = measured.volumes_ml["lv"][whole] - true_ml
    return {
        **dices,
        "ef_percent": measured.ventricles["lv"].ef_percent,
        "masks_ef_percent": float(100 * (1 - true_ml[es] / true_ml[ed])),
        "volume_rms_percent_of_edv": float(100 * np.sqrt(np.mean(errors_ml**2)) / true_ml[ed]),
        "warnings": len(measured.warnings),
    }


def score_trials(case: RadialCase, polish_steps: int = 0) -> dict[str, dict[str, float]]:
    """`score_case` with all the masks, with four angles and, where other frames are drawn too, with ED and ES."""
    score = partial(score_case, case, polish_steps=polish_steps)
    trials = {"all masks": score(), "4 angles": score(angles=4)}
    if case.drawn[:, :-1].all(axis=1).sum() > 2:
        trials["ED and ES"] = score(two_frames=True)
    return trials


def cavity_ml(masks: np.ndarray, grid: RadialGrid) -> float:
    """The volume that a frame's (slices, rows, columns) cavity pixels sweep, each through its slice's angle."""
    radii_mm = np.abs(np.arange(grid.columns) - grid.centre[0]) * grid.pixel_mm[0]
    pixels = (masks[:-1] == CAVITY).sum(axis=(0, 1))
    return float(pixels @ radii_mm * np.prod(grid.pixel_mm) * np.pi / (grid.slices - 1) / 1000)
