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
from cardiac4d.radial.contours.work import credited, read_work
from cardiac4d.radial.reconstruct import reconstruct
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
            case = source if isinstance(source, RadialCase) else _read(source, ignore_masks, weights, device, progress)
        choices.check_frames(case.frames)

        drawn = 0 if ignore_masks else int(case.drawn.sum())
        provenance, start = Provenance("Graph-harmonic deformation", "CPU", {}, {}, {}), 0.15
        if not drawn:
            with timed(timings_s, "segment"):
                boxes, warnings = _boxes(source, case, boxes_file)
                case = replace(case, warnings=(*case.warnings, *warnings))
                case, provenance = _segment(
                    case, boxes, weights, device, lambda done, step: progress(0.15 + 0.5 * done, step)
                )
            start = 0.65
        elif boxes_file or weights:
            unused = (
                "The case's own masks were used, and not the boxes or the weights; add --ignore-masks to use those."
            )
            case = replace(case, warnings=(*case.warnings, unused))

        heart, masks = reconstruct(
            case, timings_s, lambda done, step: progress(start + (0.8 - start) * done, step), polish_steps
        )

        progress(0.8, "Measuring")
        with timed(timings_s, "measure"):
            measurements = review(heart, measure(heart, choices), case)

        progress(0.85, "Writing the results")
        if truth:
            write_truth(folder, measurements, truth)
        options = {
            **provenance.options,
            "drawn_masks": drawn,
            "inferred_masks": int((~case.drawn).sum()),
            "polish_steps": polish_steps or None,
        }
        versions = software_versions("scipy", "torch") if polish_steps or not drawn else software_versions("scipy")
        provenance = credited(replace(provenance, options=options, versions=versions), case)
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
    if shares_masks or any(out.glob(f"*{SUFFIX}")):
        raise Refusal(
            f"{out} holds a case, whose masks must stay as they are; give another folder, such as {out / 'results'}."
        )


def _read(
    source: Path | ImageSequence, ignore_masks: bool, weights: Path | None, device: str | None, progress: Progress
) -> RadialCase:
    if isinstance(source, Path) and is_case(source):
        return read_radial(source, ignore_masks)

    from cardiac4d.io.echo import read_echo
    from cardiac4d.radial.slicing import slice_echo

    if isinstance(source, Path):
        source = read_echo(source, lambda done, step: progress(0.05 * done, step))
    _need_a_beat(source.frames)
    return slice_echo(
        source, weights=weights, device=device, progress=lambda done, step: progress(0.05 + 0.1 * done, step)
    )


def _need_a_beat(frames: int) -> None:
    if frames < 2:
        raise Refusal(
            "This study has a single frame; give one with at least end-diastole and end-systole, "
            "or outline this one with `cardiac4d slice` and `cardiac4d segment`."
        )


def _boxes(source: Source, case: RadialCase, path: Path | None) -> tuple[np.ndarray | None, tuple[str, ...]]:
    if path is None:
        return None, ()
    if not (pictures := find_pictures(source / IMAGES) if isinstance(source, Path) else {}):
        raise Refusal("Boxes belong to the pictures of a radial case; make one with `cardiac4d slice`, and give that.")
    boxes, warnings = read_boxes(path, {picture.name for picture in pictures.values()})
    return box_array(pictures, boxes, case.images.shape), warnings


def _segment(
    case: RadialCase, boxes: np.ndarray | None, weights: Path | None, device: str | None, progress: Progress
) -> tuple[RadialCase, Provenance]:
    _need_a_beat(case.frames)
    progress(0, "Loading the network")
    from cardiac4d.radial.scope.networks import describe_weights
    from cardiac4d.radial.scope.propose import with_proposal
    from cardiac4d.radial.scope.segmenter import Segmenter

    segmenter = Segmenter(weights, device)
    proposal = segmenter.study(case.images, boxes, aspect=case.pixel_mm[0] / case.pixel_mm[1], progress=progress)
    case = with_proposal(case, proposal)
    options = {
        "proposed_masks": int(case.drawn.sum()),
        "boxes": 0 if boxes is None else int(np.isfinite(boxes[..., 0]).sum()),
    }
    method = "SCOPE-Net and graph-harmonic deformation"
    return case, Provenance(method, segmenter.networks.device_description, describe_weights(weights), options)
