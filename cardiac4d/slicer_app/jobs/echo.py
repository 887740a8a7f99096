"""A radial case with contours to a results folder."""

from pathlib import Path
from typing import Any

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES, RESULTS

NEEDS = BASE


def run(folder: Path, progress: Progress, *, source: str, choices: dict[str, Any] | None = None) -> None:
    from cardiac4d.core.measurements import Choices
    from cardiac4d.echo import run_echo
    from cardiac4d.io.image_archive import save_images
    from cardiac4d.radial.contours.work import read_work
    from cardiac4d.radial.embedding import images_around
    from cardiac4d.results.read import read_results
    from cardiac4d.results.report.shown_slices import save_shown_slices

    progress(0, "Reading the images")
    case = read_work(Path(source))
    run_echo(case, folder / RESULTS, choices=Choices(**choices or {}), scene=False, progress=progress)
    save_shown_slices(case, folder)
    save_images(images_around(case, read_results(folder / RESULTS)[0]), folder / IMAGES)
