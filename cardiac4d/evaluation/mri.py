"""MRI accuracy on studies labelled at ED and ES, and on Sunnybrook's whole cines."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image, ImageDraw

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import LV, STRUCTURES, VENTRICLES
from cardiac4d.evaluation.metrics import chamfer_mm2, dice, ef_error, ef_percent, label_surface
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.io.cine import read_cine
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
        if key in VENTRICLES:
            figures[f"esv_error_ml_{key}"] = abs(esv - true_esv)
            figures[f"ef_error_{key}"] = ef_error((edv, esv), (true_edv, true_esv))
    return {name: float(figure) for name, figure in sorted(figures.items())}


_SUBPIXELS = 9


def find_cines(folders: Iterable[Path]) -> list[Path]:
    return sorted(contours.parents[1] for folder in folders for contours in folder.glob("**/contours/i-contours"))


def score_cine(folder: Path, reconstruct: Callable[[ImageSequence], BeatingHeart]) -> dict[str, float]:
    """The LV's Dice over all images that have a contour, its EF beside the contours', and its curve's roughness.

    Roughness is the largest gap between a frame's volume and the mean of its neighbours', in percent of EDV.
    """
    sequence = read_cine(folder / "dicom")
    mesh = reconstruct(sequence).meshes[LV]
    inside = rasterise(mesh, sequence.index_to_lps, sequence.voxels.shape[1:])
    drawn = np.zeros_like(inside)
    for path in (folder / "contours" / "i-contours").glob("IM-*.txt"):
        pixels = pydicom.dcmread(folder / "dicom" / f"{int(path.name.split('-')[2])}.dcm").pixel_array
        drawn[(sequence.voxels == pixels).all((2, 3))] = _fill(np.loadtxt(path), pixels.shape)
    contoured = drawn.any((2, 3))
    areas = drawn.sum((1, 2, 3))[drawn.any((1, 2, 3))]
    volumes = enclosed_volume(mesh.points, mesh.triangles)
    neighbours = (np.roll(volumes, 1) + np.roll(volumes, -1)) / 2
    return {
        "dice_lv": dice(inside[contoured], drawn[contoured]),
        "ef_lv": ef_percent(volumes),
        "ef_lv_drawn": ef_percent(areas),
        "roughness_percent": float(100 * np.abs(volumes - neighbours).max() / volumes.max()),
    }


def _fill(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie inside a (points, 2) outline of x, y, measured from the first pixel's centre."""
    fine = Image.new("1", (shape[1] * _SUBPIXELS, shape[0] * _SUBPIXELS))
    ImageDraw.Draw(fine).polygon(((outline + 0.5) * _SUBPIXELS).ravel().tolist(), fill=1)
    return np.asarray(fine)[_SUBPIXELS // 2 :: _SUBPIXELS, _SUBPIXELS // 2 :: _SUBPIXELS]
