"""The surfaces at ED and ES as binary STL, in LPS millimetres."""

import os
from pathlib import Path

from vtkmodules.vtkIOGeometry import vtkSTLWriter

from cardiac4d.core.result import Result
from cardiac4d.io.vtp import poly_data
from cardiac4d.results.layout import STL, heart_versions

_HEADER_BYTES, _FACET_BYTES = 84, 50


def write(folder: Path, result: Result) -> None:
    writer = vtkSTLWriter()
    writer.SetFileTypeToBinary()
    writer.SetHeader("Cardiac4D output, in millimetres. SPACE=LPS")  # where Slicer looks for the coordinate system
    for ending, heart in heart_versions(result.heart).items():
        (folder / f"{STL}{ending}").mkdir()
        for key, mesh in heart.meshes.items():
            for phase, frame in zip(result.key_frames, result.measurements.frames_of(key), strict=True):
                path = folder / f"{STL}{ending}" / f"{key}_{phase}.stl"
                writer.SetInputData(poly_data(mesh.points[frame], mesh.triangles))
                writer.SetFileName(os.fsencode(path))  # type: ignore[call-overload]  # a name need not be UTF-8
                writer.Write()
                if path.stat().st_size != _HEADER_BYTES + _FACET_BYTES * len(mesh.triangles):  # VTK raises nothing
                    raise OSError(f"could not write {path.name}")
