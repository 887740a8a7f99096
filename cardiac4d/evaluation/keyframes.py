"""Accuracy on studies labelled at ED and ES, from the meshes built at ED and moved to ES."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.evaluation.metrics import chamfer_mm2, dice, ef_error, label_surface
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.tetheart.training.layouts import read_study


def score_keyframes(folder: Path, reconstruct: Callable[[ImageSequence], BeatingHeart]) -> dict[str, float]:
    """Dice (%) and chamfer distance (mm2) at ES, and errors of volume against the labels' voxel sums."""
    study = read_study(folder)
    index_to_mm = np.diag([*study.spacing_mm, 1])
    heart = reconstruct(ImageSequence(study.voxels[:2], index_to_mm, keyframes_only=True))
    figures = {}
    for key, mesh in heart.meshes.items():
        truth = study.labels == STRUCTURES[key].label
        inside = rasterise(mesh, index_to_mm, truth.shape[1:])
        figures[f"dice_{key}"] = dice(inside[1], truth[1])
        true_surface = label_surface(truth[1], study.spacing_mm)
        figures[f"chamfer_mm2_{key}"] = chamfer_mm2((mesh.points[1], mesh.triangles), true_surface)
        edv, esv = enclosed_volume(mesh.points, mesh.triangles) / 1000
        true_edv, true_esv = truth.sum((1, 2, 3)) * study.spacing_mm.prod() / 1000
        figures[f"edv_bias_percent_{key}"] = 100 * (edv / true_edv - 1)
        if key != "myo":
            figures[f"esv_error_ml_{key}"] = abs(esv - true_esv)
            figures[f"ef_error_{key}"] = ef_error((edv, esv), (true_edv, true_esv))
    return {name: float(figure) for name, figure in sorted(figures.items())}
