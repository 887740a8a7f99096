"""A short-axis cine MRI to a results folder: read, reconstruct, measure, write."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.errors import Refusal
from cardiac4d.function.coverage import coverage_warnings
from cardiac4d.function.measure import measure
from cardiac4d.function.measurements import Measurements
from cardiac4d.io.cine import read_cine
from cardiac4d.io.labels import write_labels
from cardiac4d.progress import Progress, no_progress
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import LABELS, MEASUREMENTS
from cardiac4d.results.manifest import own_files, read_manifest
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.scene_writer import scene_writer
from cardiac4d.results.tables import write_truth
from cardiac4d.results.timings import timed
from cardiac4d.results.write import write_results
from cardiac4d.sequence import ImageSequence

if TYPE_CHECKING:
    from cardiac4d.tetheart.tracker import Tracker


def run_cmr(
    source: Path | ImageSequence,
    out: Path,
    *,
    slices: int | None = None,
    refine: bool = True,
    tracker: "Tracker | None" = None,
    weights: Path | None = None,
    device: str | None = None,
    scene: bool = True,
    truth: Measurements | None = None,
    progress: Progress = no_progress,
) -> Measurements:
    """Analyse one cine into the folder `out`.

    slices, refine: as for `Tracker.reconstruct`.
    tracker: one to use again; without it, one is made from `weights` and `device`.
    scene: whether to write scene.mrb.
    truth: a phantom's true values, to write beside the measured.
    """
    _spare_written_images(out)
    timings_s: dict[str, float] = {}
    with results_folder(out) as folder, scene_writer() if scene else nullcontext() as scene_process:
        progress(0, "Reading the images")
        with timed(timings_s, "read"):
            sequence = source if isinstance(source, ImageSequence) else read_cine(source)

        progress(0.1, "Loading the network")
        with timed(timings_s, "load"):
            tracker = tracker or _load_tracker(weights, device)

        with timed(timings_s, "reconstruct"):
            heart = tracker.reconstruct(
                sequence, slices=slices, refine=refine, progress=lambda done, step: progress(0.3 + 0.5 * done, step)
            )
        heart = replace(heart, warnings=tuple(dict.fromkeys((*sequence.warnings, *heart.warnings))))

        progress(0.8, "Measuring")
        with timed(timings_s, "measure"):
            measurements = measure(heart)
            gaps = coverage_warnings(sequence, heart, measurements)
            measurements = replace(measurements, warnings=(*measurements.warnings, *gaps))

        progress(0.85, "Writing the results")
        if truth:
            write_truth(folder, measurements, truth)
        options = {"slices": slices, "refine": refine}
        provenance = Provenance("TetHeart", tracker.device_description, tracker.weights_description, options)
        labels = partial(write_labels, heart, sequence, folder / LABELS)
        return write_results(
            folder, sequence, heart, measurements, provenance, timings_s, scene=scene_process, alongside=[labels]
        )


def _spare_written_images(out: Path) -> None:
    """What `demo` and `slice` wrote has a manifest too, so it would be deleted as if it were an earlier result."""
    if MEASUREMENTS not in read_manifest(out) and own_files(out):
        raise Refusal(f"{out} holds images that results would replace; give another folder, such as {out / 'results'}.")


def _load_tracker(weights: Path | None, device: str | None) -> "Tracker":
    from cardiac4d.tetheart.tracker import Tracker  # only now, so that bad input is refused before torch loads

    return Tracker(weights, device)
