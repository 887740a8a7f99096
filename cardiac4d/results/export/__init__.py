"""Further files for other programs, written on request beside a result.

Each format is a module here with `write(folder, result)`, imported only when it is asked for.
"""

from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.core.errors import Refusal

if TYPE_CHECKING:
    from cardiac4d.core.images import ImageSequence
    from cardiac4d.core.result import Result


FORMATS = {
    "dicom": "DICOM segmentations of ED and ES, and a measurement report",
    "stl": "STL surfaces at ED and ES",
    "paraview": "a ParaView time series of the surfaces",
    "tetrahedra": "the myocardium as a tetrahedral mesh, in every frame",
    "simulation": "both ventricles' walls at ED with surfaces, coordinates and fibres, for VTK and openCARP",
    "video": "a video of the beat",
}
_PACKAGES = {"dicom": "highdicom", "video": "av"}  # which a plain install lacks


def check_exports(exports: Collection[str], images: "ImageSequence | None" = None) -> None:
    """Refuse, before any work, what could not be written after it. images: as they were read, once they have been."""
    for key in exports:
        if key not in FORMATS:
            raise Refusal(f"There is no export called {key!r}; choose among {', '.join(FORMATS)}.")
        if (package := _PACKAGES.get(key)) and not find_spec(package):
            message = f"The {key} export needs the package {package}; install it in the Python that does the work."
            raise Refusal(message) from ModuleNotFoundError(name=package)  # by which Slicer offers to install it
    if images and "dicom" in exports:
        from cardiac4d.results.export.dicom.sources import check_sources

        check_sources(images)


def write_exports(exports: Collection[str], folder: Path, result: "Result") -> None:
    for key in FORMATS:
        if key in exports:
            import_module(f"{__name__}.{key}").write(folder, result)
