"""The names in a results folder, and the version of its format."""

from pathlib import Path

from cardiac4d.structures import STRUCTURES

FORMAT_VERSION = 1

MEASUREMENTS = "measurements.json"
VOLUMES = "volumes.csv"
MESHES = "meshes"
LABELS = "labels.nii.gz"
MASKS = "mask"
REPORT = "report.html"
SCENE = "scene.mrb"
TRUTH = "truth.csv"
MANIFEST = "cardiac4d-manifest.json"
PREVIOUS = "previous-results"

# Glob patterns for whatever would pass for part of a result.
RESULT_PATTERNS = (
    *(MEASUREMENTS, VOLUMES, LABELS, REPORT, SCENE, TRUTH),
    *(f"{MESHES}/{key}_[0-9][0-9][0-9].vtp" for key in STRUCTURES),
    f"{MASKS}/*_slice*time*.png",
)


def mesh_paths(folder: Path, key: str, frames: int) -> list[Path]:
    return [folder / MESHES / f"{key}_{frame:03d}.vtp" for frame in range(frames)]
