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


def cmr(folder: Path, progress: Progress, *, source: str) -> None:
    from cardiac4d.cmr import run_cmr
    from cardiac4d.handover import save_images
    from cardiac4d.io.cine import read_cine

    progress(0, "Reading the images")
    sequence = read_cine(Path(source))
    save_images(sequence, folder / IMAGES)
    progress(0.1, "Loading the network")
    run_cmr(sequence, folder / RESULTS, tracker=_tracker(), scene=False, progress=progress)


@cache
def _tracker() -> "Tracker":
    from cardiac4d.tetheart.tracker import Tracker

    return Tracker()


# Each takes its own empty folder, a progress callback, and the request's arguments by name.
JOBS: dict[str, Callable[..., None]] = {"cmr": cmr}
