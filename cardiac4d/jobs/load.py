"""Images for the application to show. Whether they suit an analysis is left to that analysis."""

from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.errors import Refusal
from cardiac4d.jobs import BASE, IMAGES
from cardiac4d.progress import Progress

if TYPE_CHECKING:
    from cardiac4d.sequence import ImageSequence

NEEDS = {module: BASE[module] for module in ("numpy", "pydicom", "scipy", "SimpleITK")}  # Slicer bundles these

_OPTIONAL = {"av": "av", "nibabel": "nibabel", "nrrd": "pynrrd"}


def run(folder: Path, progress: Progress, *, files: list[str], series: str | None = None) -> None:
    """files: one file or folder or, with a series, the files of a DICOM cine."""
    from cardiac4d.handover import save_images
    from cardiac4d.io.volumes import is_placed, with_plain_voxels

    progress(0, "Reading the images")
    if series:
        from cardiac4d.io.dicom import open_exam

        images = open_exam(map(Path, files)).read(series)
    else:
        images = _read(Path(files[0]), progress)
    if not is_placed(images):
        raise Refusal("The header does not place the voxels in space: export the images again.")
    save_images(with_plain_voxels(images), folder / IMAGES)


def _read(path: Path, progress: Progress) -> "ImageSequence":
    from cardiac4d.io.echo import read_unchecked

    try:
        return read_unchecked(path, progress)
    except (ModuleNotFoundError, Refusal) as error:
        missing = error if isinstance(error, ModuleNotFoundError) else error.__cause__
        if not isinstance(missing, ModuleNotFoundError) or missing.name not in _OPTIONAL:
            raise
        package = _OPTIONAL[missing.name]
        raise Refusal(
            f'Reading this needs {package}: run slicer.util.pip_install("{package}") in the Python console, '
            "or choose a Python that has it under Advanced in TetHeart or FetalRadial."
        ) from error
