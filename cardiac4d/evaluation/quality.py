"""How often sound and spoilt studies are refused or warned of, and how wrong the others are."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from cardiac4d.cmr import find_heart
from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.result import View
from cardiac4d.core.structures import LV, STRUCTURES, VENTRICLES
from cardiac4d.evaluation.metrics import counted, ef_error, means
from cardiac4d.measurements.checks.cine import check_cine
from cardiac4d.measurements.checks.review import review
from cardiac4d.measurements.measure import measure
from cardiac4d.tetheart.tracker import Tracker
from cardiac4d.tetheart.training.layouts import LabelledStudy, read_study

_WRONG_POINTS = 10  # of either ventricle's EF

Outcome = dict[str, float] | None  # None where the study is refused


def count_outcomes(folders: list[Path], tracker: Tracker, progress: Progress = no_progress) -> dict[str, dict]:
    """By the kind of damage, at ED and ES. Errors are against the whole stack's labels, where there is a result."""
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for folder in counted(folders, progress):
        study = read_study(folder)
        for damage, cine in _spoilt(study, np.random.default_rng(zlib.crc32(folder.name.encode()))):
            outcomes[damage].append(_outcome(cine, study, tracker))
    return {damage: _summary(found) for damage, found in outcomes.items()}


def _outcome(cine: ImageSequence, study: LabelledStudy, tracker: Tracker) -> Outcome:
    try:
        heart = find_heart(tracker, replace(cine, warnings=tuple(check_cine(cine))))
        measured = review(heart, measure(heart), [View("cine", "short-axis", cine)])
    except Refusal:
        return None
    voxel_ml = study.spacing_mm.prod() / 1000
    true_ml = {key: voxel_ml * (study.labels == STRUCTURES[key].label).sum((1, 2, 3)) for key in VENTRICLES}
    return {
        **{f"ef_error_{key}": ef_error(measured.volumes_ml[key], ml) for key, ml in true_ml.items()},
        "edv_bias_percent_lv": float(100 * (measured.volumes_ml[LV][0] / true_ml[LV][0] - 1)),
        "warned": bool(measured.warnings),
    }


def _summary(outcomes: list[Outcome]) -> dict[str, float]:
    results = [outcome for outcome in outcomes if outcome]
    quiet = [result for result in results if not result["warned"]]
    wrong = [{key: result[f"ef_error_{key}"] > _WRONG_POINTS for key in VENTRICLES} for result in quiet]
    return means(results) | {
        "refused": len(outcomes) - len(results),
        "warned": len(results) - len(quiet),
        "passed": len(quiet),
        "passed_and_wrong": sum(any(flags.values()) for flags in wrong),
        **{f"passed_and_wrong_{key}": sum(flags[key] for flags in wrong) for key in VENTRICLES},
    }


def _spoilt(study: LabelledStudy, random: np.random.Generator) -> Iterator[tuple[str, ImageSequence]]:
    voxels, labels = study.voxels[:2].astype(np.float32), study.labels
    areas = np.count_nonzero(labels[0], axis=(1, 2))
    if np.average(np.arange(len(areas)), weights=areas) > np.flatnonzero(areas).mean():  # the bulk is near the base
        voxels, labels = voxels[:, ::-1], labels[:, ::-1]
    cavity = labels[0] == STRUCTURES[LV].label
    base, apex = np.flatnonzero(cavity.any((1, 2)))[[0, -1]]

    def cine(voxels: np.ndarray, spacing_mm: np.ndarray = study.spacing_mm) -> ImageSequence:
        return ImageSequence(np.ascontiguousarray(voxels), np.diag([*spacing_mm, 1]), keyframes_only=True)

    yield "sound", cine(voxels)
    yield "one basal slice missing", cine(voxels[:, base + 1 :])
    yield "two basal slices missing", cine(voxels[:, base + 2 :])
    yield "two apical slices missing", cine(voxels[:, : apex - 1])
    yield "every other slice", cine(voxels[:, random.integers(2) :: 2], study.spacing_mm * (1, 1, 2))
    yield "slices shuffled", cine(random.permutation(voxels, axis=1))
    yield "inverted", cine(voxels.max() - voxels)
    yield "noise", cine(random.rayleigh(50, voxels.shape))
    yield "wrong unit", cine(voxels, study.spacing_mm * random.choice([0.001, 0.1, 10, 1000]))

    heart = ndimage.binary_dilation(labels.any((0, 1)), iterations=6)
    yield "heart painted over", cine(np.where(heart, np.roll(voxels, heart.any(1).sum(), 2), voxels))

    column_mm, row_mm, slice_mm = study.spacing_mm
    rows = (ndimage.center_of_mass(cavity)[1] + np.arange(-4, 5) * 8 / row_mm).round().astype(int)
    along = ndimage.zoom(voxels.take(rows, 2, mode="clip").swapaxes(1, 2), (1, 1, slice_mm / column_mm, 1), order=1)
    along = np.pad(along, ((0, 0), (0, 0), (30, 30), (0, 0)), "reflect")
    yield "cut along the long axis", cine(along, np.array([column_mm, column_mm, 8]))
