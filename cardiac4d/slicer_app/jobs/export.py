"""The exports of a result that the application has put in the folder, beside its files."""

from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES, RESULTS

if TYPE_CHECKING:
    from cardiac4d.core.images import ImageSequence

NEEDS = BASE


def run(folder: Path, progress: Progress, *, exports: list[str]) -> None:
    from cardiac4d.io.image_archive import load_images
    from cardiac4d.results.export import check_exports, write_exports
    from cardiac4d.results.export.findings import Findings
    from cardiac4d.results.read import read_results
    from cardiac4d.results.report.shown_slices import load_shown_slices
    from cardiac4d.results.tables import read_tables

    progress(0, "Reading the result")
    images, results = load_images(folder / IMAGES), folder / RESULTS
    check_exports(exports, images)
    if "dicom" in exports:
        _check_unchanged(images)
    edits = tuple(read_tables(results)[1]["edits"])
    findings = Findings(load_shown_slices(folder) or images, *read_results(results), edits)
    write_exports(exports, results, findings, progress)


def _check_unchanged(images: "ImageSequence") -> None:
    """Since the run, the same paths may have come to hold another patient, as when a disc is swapped."""
    import numpy as np

    from cardiac4d.core.errors import Refusal
    from cardiac4d.io.dicom import open_exam

    exam = open_exam({source.file for frame in images.sources for source in frame if source})
    if not any(np.array_equal(exam.read(stack.choice).voxels, images.voxels) for stack in exam.candidates):
        raise Refusal("The DICOM files have changed since they were analysed; run the study again, and then export it.")
