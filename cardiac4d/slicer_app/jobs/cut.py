"""An echo volume to a radial case."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, CASE, IMAGES

NEEDS = BASE


def run(folder: Path, progress: Progress, *, apex: list[float], base: list[float], name: str, old: str | None) -> None:
    """The application has put the volume in the folder. old: the case whose contours move to the new slices."""
    from cardiac4d.io.image_archive import load_images
    from cardiac4d.slicer_app.annotation.annotation import Annotation
    from cardiac4d.slicer_app.annotation.cutting import cut_case

    contours = Annotation(Path(old)) if old else None
    cut_case(load_images(folder / IMAGES), apex, base, folder / CASE, name, contours, progress)
