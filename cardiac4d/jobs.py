"""What the worker can be asked to do, and what it leaves in a job's folder.

The worker must be able to say which packages it lacks, so the engine is imported only inside the jobs.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.progress import Progress

if TYPE_CHECKING:
    from cardiac4d.tetheart.tracker import Tracker

RESULTS = "results"  # a results folder, without its scene
IMAGES = "images.npz"  # the input as it was read, so that the application need not read it again
CASE = "case"  # a radial case that has just been cut

# The name on PyPI of each module that the jobs import.
PACKAGES = {
    "jinja2": "jinja2",
    "nibabel": "nibabel",
    "nrrd": "pynrrd",
    "numpy": "numpy",
    "PIL": "pillow",
    "pydicom": "pydicom",
    "safetensors": "safetensors",
    "scipy": "scipy",
    "SimpleITK": "SimpleITK",
    "torch": "torch",
    "vtkmodules": "vtk",
}
_NETWORK_MODULES = ("safetensors", "torch")


def packages_for(job: str) -> dict[str, str]:
    """An annotator need not install torch."""
    return {module: name for module, name in PACKAGES.items() if job == "cmr" or module not in _NETWORK_MODULES}


def cmr(folder: Path, progress: Progress, *, source: str) -> None:
    from cardiac4d.cmr import run_cmr
    from cardiac4d.handover import save_images
    from cardiac4d.io.cine import read_cine

    progress(0, "Reading the images")
    sequence = read_cine(Path(source))
    save_images(sequence, folder / IMAGES)
    progress(0.1, "Loading the network")
    run_cmr(sequence, folder / RESULTS, tracker=_tracker(), scene=False, progress=progress)


def read_echo(folder: Path, progress: Progress, *, source: str) -> None:
    from cardiac4d.handover import save_images
    from cardiac4d.io import echo

    progress(0, "Reading the images")
    save_images(echo.read_echo(Path(source), progress), folder / IMAGES)


def cut(folder: Path, progress: Progress, *, apex: list[float], base: list[float], name: str, old: str | None) -> None:
    """The application has put the volume in the folder. old: the case whose contours move to the new slices."""
    from cardiac4d.handover import load_images
    from cardiac4d.radial.annotation.annotation import Annotation
    from cardiac4d.radial.annotation.cutting import cut_case

    contours = Annotation(Path(old)) if old else None
    cut_case(load_images(folder / IMAGES), apex, base, folder / CASE, name, contours, progress)


def echo(folder: Path, progress: Progress, *, source: str) -> None:
    from cardiac4d.echo import run_echo
    from cardiac4d.handover import save_images
    from cardiac4d.io.feecho4d import read_case
    from cardiac4d.radial.embedding import images_around
    from cardiac4d.results.read import read_results

    progress(0, "Reading the images")
    case = read_case(Path(source))
    run_echo(case, folder / RESULTS, scene=False, progress=progress)
    save_images(images_around(case, read_results(folder / RESULTS)[0]), folder / IMAGES)


@cache
def _tracker() -> "Tracker":
    from cardiac4d.tetheart.tracker import Tracker

    return Tracker()


# Each takes its own empty folder, a progress callback, and the request's arguments by name.
JOBS: dict[str, Callable[..., None]] = {"cmr": cmr, "read_echo": read_echo, "cut": cut, "echo": echo}
