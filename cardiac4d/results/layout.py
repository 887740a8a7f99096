"""The names in a results folder, and the version of its format."""

from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.structures import STRUCTURES

if TYPE_CHECKING:
    from cardiac4d.heart import BeatingHeart

FORMAT_VERSION = 1

MEASUREMENTS = "measurements.json"
VOLUMES = "volumes.csv"
STRAIN = "strain.csv"
THICKNESS = "thickness.csv"
MESHES = "meshes"
ALIGNED = "-aligned"  # ends the names of what has the shifts between breath-holds taken out
LABELS = "labels.nii.gz"
MASKS = "mask"
REPORT = "report.html"
SCENE = "scene.mrb"
TRUTH = "truth.csv"
MANIFEST = "cardiac4d-manifest.json"
PREVIOUS = "previous-results"

# Beside the results folders of a batch.
COHORT = "cohort.csv"
COHORT_CHECKSUM = ".cardiac4d-cohort.json"

# Glob patterns for whatever would pass for part of a result.
RESULT_PATTERNS = (
    *(MEASUREMENTS, VOLUMES, STRAIN, THICKNESS, LABELS, REPORT, SCENE, TRUTH),
    *(f"{MESHES}{ending}/{key}_[0-9][0-9][0-9].vtp" for key in STRUCTURES for ending in ("", ALIGNED)),
    f"{MASKS}/*_slice*time*.png",
)


def heart_versions(heart: "BeatingHeart") -> dict[str, "BeatingHeart"]:
    """By the ending of their files' names: the heart as acquired and, where slices were shifted, as aligned."""
    return {"": heart, ALIGNED: heart.aligned} if heart.slice_shifts else {"": heart}


def mesh_paths(folder: Path, key: str, frames: int, ending: str = "") -> list[Path]:
    return [folder / f"{MESHES}{ending}" / f"{key}_{frame:03d}.vtp" for frame in range(frames)]
