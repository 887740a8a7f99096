"""An echo to a results folder: read, segment or fill in, fit, measure, write."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import NO_CHOICES, Choices, Measurements
from cardiac4d.core.progress import Progress, no_progress, timed
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.boxes import box_array, read_boxes
from cardiac4d.io.feecho4d import is_case, read_case, write_masks
from cardiac4d.io.feecho4d.cfg import SUFFIX
from cardiac4d.io.feecho4d.pictures import IMAGES, find_pictures
from cardiac4d.measurements.checks.review import review
from cardiac4d.measurements.measure import measure
from cardiac4d.radial.contours.work import read_work
from cardiac4d.radial.pipeline import reconstruct_echo
from cardiac4d.results.export import check_exports
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import MASKS
from cardiac4d.results.provenance import Provenance, software_versions
from cardiac4d.results.scene_writer import SceneWriter, scene_writer
from cardiac4d.results.tables import write_truth
from cardiac4d.results.write import write_results

Source = Path | ImageSequence | RadialCase


def run_echo(
    source: Source,
    out: Path,
    *,
    ignore_masks: bool = False,
    boxes_file: Path | None = None,
    weights: Path | None = None,
    device: str | None = None,
    polish_steps: int = 0,
    choices: Choices = NO_CHOICES,
    exports: Collection[str] = (),
    scene: bool | SceneWriter = True,
    truth: Measurements | None = None,
    progress: Progress = no_progress,
) -> Measurements:
    """Analyse one radial case or 4D volume into the folder `out`. Where it has no masks, SCOPE-Net proposes them.

    ignore_masks: propose them even so. boxes_file, weights, device: for the network.
    polish_steps: of the paper's own objective on each frame, after the fast fit.
    exports: keys of `export.FORMATS`.
    scene: whether to write scene.mrb. For another scene, `radial.embedding.images_around` gives the images.
    truth: a phantom's true values, to write beside the measured.
    """
    _spare_the_case(source, out)
    check_exports(exports, None)
    timings_s: dict[str, float] = {}
    with results_folder(out) as folder, scene_writer(scene) as writer:
        progress(0, "Reading the images")
        with timed(timings_s, "read"):
            study = _read(source, ignore_masks, progress) if isinstance(source, Path) else source
            boxes, warnings = _boxes(source, study, boxes_file)
        choices.check_frames(study.frames)
        made = reconstruct_echo(
            replace(study, warnings=(*study.warnings, *warnings)),
            ignore_masks=ignore_masks,
            boxes=boxes,
            weights=weights,
            device=device,
            polish_steps=polish_steps,
            progress=lambda done, step: progress(0.05 + 0.75 * done, step),
        )
        case, heart, masks, origin = made.case, made.heart, made.masks, made.provenance
        timings_s |= origin.timings_s

        progress(0.8, "Measuring")
        with timed(timings_s, "measure"):
            measurements = review(heart, measure(heart, choices), case)

        progress(0.85, "Writing the results")
        if truth:
            write_truth(folder, measurements, truth)
        versions = software_versions("scipy", *["torch"] * bool(polish_steps or "segment" in timings_s))
        provenance = Provenance(
            origin.method, origin.device, dict(origin.weights), origin.options, versions, made.edits
        )
        all_masks = partial(write_masks, replace(case, masks=masks, drawn=np.ones_like(case.drawn)), folder)
        return write_results(
            folder,
            case,
            heart,
            measurements,
            provenance,
            timings_s,
            scene=writer,
            exports=exports,
            alongside=[all_masks],
        )


def read_radial(folder: Path, ignore_masks: bool) -> RadialCase:
    return read_case(folder, masks=False) if ignore_masks else read_work(folder)


def _spare_the_case(source: Source, out: Path) -> None:
    """In a case's own folder, the inferred masks would replace the drawn ones, or later pass for them."""
    shares_masks = isinstance(source, Path) and (source / MASKS).resolve() == (out / MASKS).resolve()
    if shares_masks or any(out.glob(f"[!.]*{SUFFIX}")):
        raise Refusal(
            f"{out} holds a case, whose masks must stay as they are; give another folder, such as {out / 'results'}."
        )


def _read(path: Path, ignore_masks: bool, progress: Progress) -> RadialCase | ImageSequence:
    if is_case(path):
        return read_radial(path, ignore_masks)

    from cardiac4d.io.echo import read_echo

    return read_echo(path, lambda done, step: progress(0.05 * done, step))


def _boxes(
    source: Source, study: RadialCase | ImageSequence, path: Path | None
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    if path is None:
        return None, ()
    if not (isinstance(study, RadialCase) and isinstance(source, Path) and (images := find_pictures(source / IMAGES))):
        raise Refusal("Boxes belong to the images of a radial case; make one with `cardiac4d slice`, and give that.")
    boxes, warnings = read_boxes(path, {image.name for image in images.values()})
    return box_array(images, boxes, study.images.shape), warnings
