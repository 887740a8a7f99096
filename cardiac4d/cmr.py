"""A short-axis cine MRI to a results folder: read, check, reconstruct, measure, write."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.breath_holds import with_shifts
from cardiac4d.errors import Refusal
from cardiac4d.export import check_exports
from cardiac4d.function.choices import NO_CHOICES, Choices
from cardiac4d.function.measure import measure
from cardiac4d.function.measurements import Measurements
from cardiac4d.heart import BeatingHeart
from cardiac4d.io.cine import read_cine
from cardiac4d.io.labels import write_labels
from cardiac4d.progress import Progress, no_progress
from cardiac4d.quality.cine import check_cine
from cardiac4d.quality.review import review
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import LABELS, MEASUREMENTS
from cardiac4d.results.manifest import own_files, read_manifest
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.scene_writer import SceneWriter, scene_writer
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
    series: str | None = None,
    slices: int | None = None,
    refine: bool = True,
    choices: Choices = NO_CHOICES,
    exports: Collection[str] = (),
    tracker: "Tracker | None" = None,
    weights: Path | None = None,
    device: str | None = None,
    scene: bool | SceneWriter = True,
    truth: Measurements | None = None,
    progress: Progress = no_progress,
) -> Measurements:
    """Analyse one cine into the folder `out`.

    series: as for `read_cine`. slices, refine: as for `Tracker.reconstruct`. exports: keys of `export.FORMATS`.
    tracker: one to use again; without it, one is made from `weights` and `device`.
    scene: whether to write scene.mrb, or a writer to use again.
    truth: a phantom's true values, to write beside the measured.
    """
    _spare_written_images(out)
    timings_s: dict[str, float] = {}
    with results_folder(out) as folder, scene_writer(scene) as scene_process:
        progress(0, "Reading the images")
        with timed(timings_s, "read"):
            sequence = source if isinstance(source, ImageSequence) else read_cine(source, series)
            choices.check_frames(sequence.frames)
            check_exports(exports, sequence)
            sequence = replace(sequence, warnings=(*sequence.warnings, *check_cine(sequence)))

        progress(0.1, "Loading the network")
        with timed(timings_s, "load"):
            tracker = tracker or _load_tracker(weights, device)

        with timed(timings_s, "reconstruct"):
            heart = find_heart(tracker, sequence, slices, refine, lambda done, step: progress(0.3 + 0.5 * done, step))

        progress(0.8, "Measuring")
        with timed(timings_s, "measure"):
            size = sequence.height_cm, sequence.weight_kg
            measurements = review(heart, measure(heart, choices, header_size=size, beat_ms=sequence.beat_ms), sequence)

        progress(0.85, "Writing the results")
        if truth:
            write_truth(folder, measurements, truth)
        options = {"slices": slices, "refine": refine}
        provenance = Provenance("TetHeart", tracker.device_description, tracker.weights_description, options)
        labels = partial(write_labels, heart, sequence, folder / LABELS)
        write = partial(write_results, scene=scene_process, exports=exports, alongside=[labels])
        return write(folder, sequence, heart, measurements, provenance, timings_s)


def find_heart(
    tracker: "Tracker",
    sequence: ImageSequence,
    slices: int | None = None,
    refine: bool = True,
    progress: Progress = no_progress,
) -> BeatingHeart:
    """The heart on the slices as acquired, with the shifts between them and every warning so far."""
    heart = tracker.reconstruct(sequence, slices=slices, refine=refine, progress=progress)

    def again(in_line: ImageSequence) -> BeatingHeart:
        progress(1, "Following the beat in realigned slices")
        return tracker.reconstruct(in_line, slices=slices, refine=refine, progress=no_progress)

    heart = with_shifts(heart, sequence, again)
    return replace(heart, warnings=tuple(dict.fromkeys((*sequence.warnings, *heart.warnings))))


def _spare_written_images(out: Path) -> None:
    """What `demo` and `slice` wrote has a manifest too, so it would be deleted as if it were an earlier result."""
    if MEASUREMENTS not in read_manifest(out) and own_files(out):
        raise Refusal(f"{out} holds images that results would replace; give another folder, such as {out / 'results'}.")


def _load_tracker(weights: Path | None, device: str | None) -> "Tracker":
    from cardiac4d.tetheart.tracker import Tracker  # only now, so that bad input is refused before torch loads

    return Tracker(weights, device)
