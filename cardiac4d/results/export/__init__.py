"""Further files for other programs, written on request beside a result.

Each format is a module here with `write(folder, result)`, imported only when it is asked for.
"""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.core.errors import Refusal
from cardiac4d.core.progress import Progress, no_progress

if TYPE_CHECKING:
    from cardiac4d.core.images import ImageSequence
    from cardiac4d.core.result import Result


@dataclass(frozen=True)
class Format:
    """package: one that it needs and a plain install lacks."""

    description: str
    package: str | None = None


FORMATS = {
    "dicom": Format("DICOM segmentations of ED and ES, and a measurement report", "highdicom"),
    "stl": Format("STL surfaces at ED and ES"),
    "paraview": Format("a ParaView time series of the surfaces"),
    "tetrahedra": Format("the myocardium as a tetrahedral mesh, in every frame"),
    "video": Format("a video of the beat", "av"),
}


def check_exports(exports: Collection[str], images: "ImageSequence | None") -> None:
    """Refuse, before any work, what could not be written after it. images: a cine as it was read; None for an echo."""
    check_packages(exports)
    if "dicom" in exports:
        from cardiac4d.results.export.dicom.sources import check_sources

        check_sources(images)


def check_packages(exports: Collection[str]) -> None:
    for key in exports:
        if key not in FORMATS:
            raise Refusal(f"There is no export called {key!r}; choose among {', '.join(FORMATS)}.")
        if (package := FORMATS[key].package) and not find_spec(package):
            message = f"The {key} export needs the package {package}; install it in the Python that does the work."
            raise Refusal(message) from ModuleNotFoundError(name=package)  # by which Slicer offers to install it


def write_exports(exports: Collection[str], folder: Path, result: "Result", progress: Progress = no_progress) -> None:
    keys = [key for key in FORMATS if key in exports]
    for done, key in enumerate(keys):
        progress(done / len(keys), f"Writing {FORMATS[key].description}")
        import_module(f"{__name__}.{key}").write(folder, result)
