"""Both methods from Python, for files or arrays. docs/python.md is the manual."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Choices, Measurements
from cardiac4d.io.reading import true_times
from cardiac4d.results.read import read_results

_CHOICES = ("ed_frame", "es_frame", "height_cm", "weight_kg")


@dataclass(frozen=True)
class Result:
    heart: BeatingHeart
    measurements: Measurements

    @property
    def numbers(self) -> dict[str, float]:
        """By the keys of cohort.csv, such as "lv.ef_percent". What could not be measured is absent."""
        return {row.key: float(row.value) for row in self.measurements.rows()}

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.measurements.warnings


def analyse_cmr(
    source: str | os.PathLike | ImageSequence, out: str | os.PathLike | None = None, **options: Any
) -> Result:
    """As `cardiac4d cmr`. The networks load once, however often this is called.

    source: a path, or what `from_array` gives. out: a results folder to write; without it, no file is kept.
    options: ed_frame, es_frame, height_cm, weight_kg, series, slices, refine, labels, weights, device, exports,
    progress.
    """
    from cardiac4d.cmr import run_cmr
    from cardiac4d.io.cine import as_cine
    from cardiac4d.tetheart.tracker import shared_tracker

    cine = as_cine(source) if isinstance(source, ImageSequence) else Path(source)
    weights = options.pop("weights", None)
    options["tracker"] = shared_tracker(weights and Path(weights), options.pop("device", None))
    return _run(run_cmr, cine, out, options)


def analyse_echo(
    source: str | os.PathLike | ImageSequence, out: str | os.PathLike | None = None, **options: Any
) -> Result:
    """As `cardiac4d echo`; see `analyse_cmr`.

    options: ed_frame, es_frame, height_cm, weight_kg, ignore_masks, weights, device, polish_steps, exports, progress.
    """
    from cardiac4d.echo import run_echo
    from cardiac4d.io.echo import as_echo

    echo = as_echo(source) if isinstance(source, ImageSequence) else Path(source)
    weights = options.pop("weights", None)
    return _run(run_echo, echo, out, options | {"weights": weights and Path(weights)})


def load_result(folder: str | os.PathLike) -> Result:
    """A results folder, whichever command wrote it."""
    return Result(*read_results(Path(folder)))


def from_array(
    voxels: ArrayLike,
    *,
    spacing_mm: ArrayLike | None = None,
    index_to_lps: ArrayLike | None = None,
    times_ms: ArrayLike | None = None,
) -> ImageSequence:
    """voxels: (frames, slices, rows, columns). times_ms: (frames,). Give one of these two:

    spacing_mm: between columns, rows and slices, in that order.
    index_to_lps: (4, 4), from (column, row, slice, 1) to LPS millimetres.
    """
    array = np.asarray(voxels)
    if array.ndim != 4 or array.dtype.kind not in "uif":
        raise Refusal(
            f"The array is {array.dtype} of shape {array.shape}; give numbers as (frames, slices, rows, columns)."
        )
    if (spacing_mm is None) == (index_to_lps is None):
        raise Refusal("The voxels need one geometry; give either spacing_mm or index_to_lps.")
    if spacing_mm is not None:
        spacing = np.asarray(spacing_mm, float)
        if spacing.shape != (3,) or not (spacing > 0).all():
            raise Refusal("spacing_mm is not three positive sizes; give those between columns, rows and slices.")
        index_to_lps = np.diag([*spacing, 1])
    matrix = np.array(index_to_lps, float)
    if matrix.shape != (4, 4) or not np.allclose(matrix[3], (0, 0, 0, 1)):
        raise Refusal("index_to_lps is not an affine matrix; give one of 4 by 4 whose last row is 0, 0, 0, 1.")
    times = None if times_ms is None else np.array(times_ms, float)
    if times is not None and (times.shape != array.shape[:1] or true_times(times) is None):
        raise Refusal("times_ms cannot be those of this heartbeat; give one for each frame, rising, in milliseconds.")
    return ImageSequence(array, matrix, times)


def _run(
    run: Callable[..., Measurements],
    source: Path | ImageSequence,
    out: str | os.PathLike | None,
    options: dict[str, Any],
) -> Result:
    # As `argmin` and pandas give them, and JSON does not take them.
    options = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
    if isinstance(options.get("exports"), str):
        options["exports"] = [options["exports"]]
    choices = Choices(**{name: options.pop(name) for name in _CHOICES if name in options})
    if out is not None:
        run(source, Path(out), choices=choices, **options)
        return load_result(out)
    if options.get("exports"):
        raise Refusal("Exports are files, and there is no folder for them; give `out`.")
    with tempfile.TemporaryDirectory() as folder:
        run(source, Path(folder), choices=choices, scene=False, **options)
        return load_result(folder)
