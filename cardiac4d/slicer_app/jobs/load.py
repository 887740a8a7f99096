"""Images for the application to show. Whether they suit an analysis is left to that analysis."""

from pathlib import Path

from cardiac4d.core.errors import Refusal
from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES

NEEDS = {module: BASE[module] for module in ("numpy", "pydicom", "scipy", "SimpleITK")}  # Slicer bundles these


def run(folder: Path, progress: Progress, *, files: list[str], series: str | None = None) -> None:
    """files: one file or folder or, with a series, the files of a DICOM cine."""
    from cardiac4d.io.image_archive import save_images
    from cardiac4d.io.volumes import is_placed, with_plain_voxels

    progress(0, "Reading the images")
    if series:
        from cardiac4d.io.dicom import open_exam

        images = open_exam(map(Path, files)).read(series)
    else:
        from cardiac4d.io.echo import read_unchecked

        images = read_unchecked(Path(files[0]), progress)
    if not is_placed(images):
        raise Refusal("The header does not place the voxels in space: export the images again.")
    save_images(with_plain_voxels(images), folder / IMAGES)
