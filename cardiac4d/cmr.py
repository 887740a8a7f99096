"""A short-axis cine MRI to a results folder: read, check, reconstruct, measure, write."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import NO_CHOICES, Choices, Measurements
from cardiac4d.core.progress import Progress, no_progress, timed
from cardiac4d.io.cine import read_cine
from cardiac4d.io.labels import Labels, label_sources, read_labels, write_given_labels, write_labels
from cardiac4d.measurements.checks.cine import check_cine
from cardiac4d.measurements.checks.review import review
from cardiac4d.measurements.measure import measure
from cardiac4d.results.export import check_exports
from cardiac4d.results.folder import results_folder
from cardiac4d.results.kept_labels import GIVEN_LABELS, labels_kept
from cardiac4d.results.layout import LABELS, MEASUREMENTS
from cardiac4d.results.manifest import own_files, read_manifest
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.scene_writer import SceneWriter, scene_writer
from cardiac4d.results.tables import write_truth
from cardiac4d.results.write import write_results
from cardiac4d.tetheart.breath_holds import Mover, with_shifts
from cardiac4d.tetheart.labelled.labelled import FrameLabels, edits_of, heart_from_drawings, heart_from_labels

if TYPE_CHECKING:
    from cardiac4d.tetheart.tracker import Tracker


def run_cmr(
    source: Path | ImageSequence,
    out: Path,
    *,
    series: str | None = None,
    slices: int | None = None,
    refine: bool = True,
    labels: Labels | None = None,
    drawn: bool = False,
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
    labels: to follow in place of the network's. drawn: they have our numbers, and were drawn over these very images.
    tracker: one to use again; without it, one is made from `weights` and `device`.
    scene: whether to write scene.mrb, or a writer to use again.
    truth: a phantom's true values, to write beside the measured.
    """
    spare_written_images(out)
    timings_s: dict[str, float] = {}
    with (
        labels_kept(label_sources(labels), out) as (label_files, moves),
        results_folder(out) as folder,
        scene_writer(scene) as scene_process,
    ):
        progress(0, "Reading the images")
        with timed(timings_s, "read"):
            sequence = source if isinstance(source, ImageSequence) else read_cine(source, series)
            choices.check_frames(sequence.frames)
            check_exports(exports, sequence)
            given = read_labels(label_files, sequence)
            sequence = replace(sequence, warnings=(*sequence.warnings, *check_cine(sequence, labelled=bool(given))))

        progress(0.1, "Loading the network")
        with timed(timings_s, "load"):
            tracker = tracker or _load_tracker(weights, device)

        with timed(timings_s, "reconstruct"):
            find = partial(find_heart, tracker, sequence, slices, refine)
            follow = heart_from_drawings if drawn else heart_from_labels

            def finding(done: float, step: str) -> None:
                progress(0.3 + 0.5 * done, step)

            heart = follow(find, given, sequence, finding) if given else find(finding)

        progress(0.8, "Measuring")
        with timed(timings_s, "measure"):
            size = sequence.height_cm, sequence.weight_kg
            measurements = review(heart, measure(heart, choices, header_size=size, beat_ms=sequence.beat_ms), sequence)
            measurements = replace(measurements, warnings=(*measurements.warnings, *moves))

        progress(0.85, "Writing the results")
        if truth:
            write_truth(folder, measurements, truth)
        options = {"slices": slices, "refine": refine}
        provenance = Provenance(
            "TetHeart", tracker.device_description, tracker.weights_description, options, edits=edits_of(heart)
        )
        writers = [partial(write_labels, heart, sequence, folder / LABELS)]
        if heart.given_labels:
            writers.append(partial(write_given_labels, heart.given_labels, sequence, folder / GIVEN_LABELS))
        write = partial(write_results, scene=scene_process, exports=exports, alongside=writers)
        return write(folder, sequence, heart, measurements, provenance, timings_s)


def find_heart(
    tracker: "Tracker",
    sequence: ImageSequence,
    slices: int | None = None,
    refine: bool = True,
    progress: Progress = no_progress,
    labels: FrameLabels | None = None,
) -> BeatingHeart:
    """The heart on the slices as acquired, with the shifts between them and every warning so far."""
    heart = tracker.reconstruct(sequence, slices=slices, refine=refine, progress=progress, labels=labels)

    def again(in_line: Mover) -> BeatingHeart:
        progress(1, "Following the beat in realigned slices")
        cine = replace(sequence, voxels=in_line(sequence.voxels))
        moved = {frame: in_line(volume) for frame, volume in (labels or {}).items()}
        return tracker.reconstruct(cine, slices=slices, refine=refine, progress=no_progress, labels=moved)

    heart = with_shifts(heart, sequence, again)
    return replace(heart, warnings=tuple(dict.fromkeys((*sequence.warnings, *heart.warnings))))


def spare_written_images(out: Path) -> None:
    """What `demo` wrote has a manifest too, so it would be deleted as if it were an earlier result."""
    if MEASUREMENTS not in read_manifest(out) and own_files(out):
        raise Refusal(f"{out} holds images that results would replace; give another folder, such as {out / 'results'}.")


def _load_tracker(weights: Path | None, device: str | None) -> "Tracker":
    from cardiac4d.tetheart.tracker import Tracker  # only now, so that bad input is refused before torch loads

    return Tracker(weights, device)
