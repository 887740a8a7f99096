"""A result on its way to the export job, and back."""

from dataclasses import replace
from pathlib import Path

from cardiac4d.io.image_archive import save_images
from cardiac4d.results.layout import MANIFEST
from cardiac4d.results.manifest import write_manifest
from cardiac4d.results.report.shown_slices import save_shown_slices
from cardiac4d.slicer_app.displays.analysis import Analysis
from cardiac4d.slicer_app.jobs import IMAGES, RESULTS


def hand_over(analysis: Analysis, folder: Path) -> None:
    for name, content in analysis.files.items():
        (folder / RESULTS / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / RESULTS / name).write_bytes(content)
    write_manifest(folder / RESULTS)
    save_images(analysis.images, folder / IMAGES)
    if analysis.radial_slices:
        save_shown_slices(analysis.radial_slices, folder)


def with_exports(analysis: Analysis, folder: Path) -> Analysis:
    results = folder / RESULTS
    paths = (path for path in results.rglob("*") if path.is_file() and path.name != MANIFEST)
    return replace(analysis, files={path.relative_to(results).as_posix(): path.read_bytes() for path in paths})
