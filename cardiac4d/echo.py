"""An echo with drawn masks to a results folder: read, fill in, fit, measure, write."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.function.measure import measure
from cardiac4d.function.measurements import Measurements
from cardiac4d.io.feecho4d import is_case, read_case, write_masks
from cardiac4d.io.feecho4d.cfg import SUFFIX
from cardiac4d.progress import Progress, no_progress
from cardiac4d.radial.case import RadialCase
from cardiac4d.radial.reconstruct import reconstruct
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import MASKS
from cardiac4d.results.provenance import Provenance, software_versions
from cardiac4d.results.scene_writer import scene_writer
from cardiac4d.results.tables import write_truth
from cardiac4d.results.timings import timed
from cardiac4d.results.write import write_results


def run_echo(
    source: Path | RadialCase,
    out: Path,
    *,
    polish_steps: int = 0,
    scene: bool = True,
    truth: Measurements | None = None,
    progress: Progress = no_progress,
) -> Measurements:
    """Analyse one radial case into the folder `out`.

    polish_steps: of the paper's own objective on each frame, after the fast fit.
    scene: whether to write scene.mrb. For another scene, `radial.embedding.images_around` gives the images.
    truth: a phantom's true values, to write beside the measured.
    """
    _spare_the_case(source, out)
    timings_s: dict[str, float] = {}
    with results_folder(out) as folder, scene_writer() if scene else nullcontext() as scene_process:
        progress(0, "Reading the images")
        with timed(timings_s, "read"):
            case = source if isinstance(source, RadialCase) else _read(source)

        heart, masks = reconstruct(case, timings_s, lambda done, step: progress(0.15 + 0.65 * done, step), polish_steps)

        progress(0.8, "Measuring")
        with timed(timings_s, "measure"):
            measurements = measure(heart)

        progress(0.85, "Writing the results")
        if truth:
            write_truth(folder, measurements, truth)
        drawn = int(case.drawn.sum())
        options = {
            "drawn_masks": drawn,
            "inferred_masks": case.drawn.size - drawn,
            "polish_steps": polish_steps or None,
        }
        versions = software_versions("scipy", "torch") if polish_steps else software_versions("scipy")
        provenance = Provenance("Graph-harmonic deformation", "CPU", {}, options, versions)
        all_masks = partial(write_masks, replace(case, masks=masks, drawn=np.ones_like(case.drawn)), folder)
        return write_results(
            folder, case, heart, measurements, provenance, timings_s, scene=scene_process, alongside=[all_masks]
        )


def _spare_the_case(source: Path | RadialCase, out: Path) -> None:
    """In a case's own folder, the inferred masks would replace the drawn ones, or later pass for them."""
    shares_masks = isinstance(source, Path) and (source / MASKS).resolve() == (out / MASKS).resolve()
    if shares_masks or any(out.glob(f"*{SUFFIX}")):
        raise Refusal(
            f"{out} holds a case, whose masks must stay as they are; give another folder, such as {out / 'results'}."
        )


def _read(source: Path) -> RadialCase:
    if not source.exists():
        raise Refusal(f"{source} does not exist; check the path.")
    if not is_case(source):
        raise Refusal(
            f"{source} is not a radial case with masks; open it in Slicer's FetalRadial module and draw the wall at "
            "end-diastole and end-systole, or make a case with `cardiac4d slice` and put masks in its mask folder."
        )
    return read_case(source)
