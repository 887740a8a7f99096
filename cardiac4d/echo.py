"""An echo to its result: read, segment or fill in, and fit, and then the shared ending."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import NO_CHOICES, Choices, Measurements
from cardiac4d.core.progress import Progress, no_progress, timed
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.core.result import Result, software_versions
from cardiac4d.ending import finish, input_checksum, open_output
from cardiac4d.io.boxes import box_array, read_boxes
from cardiac4d.io.feecho4d import IMAGES, SUFFIX, find_images, is_case, mask_files, read_case
from cardiac4d.radial.contours.work import read_work
from cardiac4d.radial.embedding import views_of
from cardiac4d.radial.pipeline import reconstruct_echo
from cardiac4d.results.export import check_exports
from cardiac4d.results.layout import MASKS
from cardiac4d.results.scene_writer import SceneWriter

Source = Path | ImageSequence | RadialCase
NO_DICOM = "An echo has no DICOM images in patient space for a segmentation to lie on; leave DICOM out."


def run_echo(source: Source, out: Path, **options: Any) -> Measurements:
    """Analyse one radial case or 4D volume into the folder `out`. The options are those of `analyse`."""
    return analyse(source, out, **options).measurements


def analyse(
    source: Source,
    out: Path | None = None,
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
) -> Result:
    """The result of one radial case or 4D volume, which is also written to the folder `out` if one is given.

    Where the study has no masks, SCOPE-Net proposes them.
    ignore_masks: propose them even so. boxes_file, weights, device: for the network.
    polish_steps: of the paper's own objective on each frame, after the fast fit.
    exports: keys of `export.FORMATS`.
    scene: whether to write scene.mrb, or a writer to use again.
    truth: a phantom's true values, to write beside the measured.
    """
    if out:
        _spare_the_case(source, out)
    check_exports(exports)
    if "dicom" in exports:
        raise Refusal(NO_DICOM)
    timings_s: dict[str, float] = {}
    with open_output(out, [source, boxes_file], scene, exports, truth) as output:
        progress(0, "Reading the images")
        with timed(timings_s, "read"):
            study = _read(source, ignore_masks, progress) if isinstance(source, Path) else source
            boxes, warnings = _boxes(source, study, boxes_file)
        choices.check_frames(study.frames)
        found = reconstruct_echo(
            replace(study, warnings=(*study.warnings, *warnings)),
            ignore_masks=ignore_masks,
            boxes=boxes,
            weights=weights,
            device=device,
            polish_steps=polish_steps,
            progress=lambda done, step: progress(0.05 + 0.75 * done, step),
        )
        timings_s |= found.provenance.timings_s
        provenance = replace(
            found.provenance,
            versions=software_versions("scipy", *["torch"] * bool(polish_steps or "segment" in timings_s)),
            timings_s=timings_s,
            input_crc32=_checksum(study),
        )
        with timed(timings_s, "masks"):
            views, masks = views_of(found.case, found.heart), mask_files(found.case.name, found.masks)
        return finish(
            views,
            found.heart,
            provenance,
            output,
            choices=choices,
            edits=found.edits,
            attachments=masks,
            progress=progress,
        )


def read_radial(folder: Path, ignore_masks: bool) -> RadialCase:
    return read_case(folder, masks=False) if ignore_masks else read_work(folder)


def _checksum(study: RadialCase | ImageSequence) -> int:
    if isinstance(study, ImageSequence):
        return input_checksum(study.voxels, study.index_to_lps)
    masks = [] if study.masks is None else [study.masks[study.drawn]]
    return input_checksum(study.images, np.array(study.pixel_mm), study.drawn, *masks)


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
    if not (isinstance(study, RadialCase) and isinstance(source, Path) and (images := find_images(source / IMAGES))):
        raise Refusal("Boxes belong to the images of a radial case; make one with `cardiac4d slice`, and give that.")
    boxes, warnings = read_boxes(path, {image.name for image in images.values()})
    return box_array(images, boxes, study.images.shape), warnings
