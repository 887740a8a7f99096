"""The myocardium as tetrahedra for simulation: a VTK unstructured grid a frame, in LPS millimetres."""

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import VTK_TETRA, vtkCellArray, vtkUnstructuredGrid
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

from cardiac4d.core.result import Result
from cardiac4d.results.export.carry import carry
from cardiac4d.results.export.paraview import write_collection
from cardiac4d.results.export.stuffing import fill
from cardiac4d.results.layout import TETRAHEDRA, heart_versions


def write(folder: Path, result: Result) -> None:
    ed_frame = result.measurements.ed_frame
    for ending, heart in heart_versions(result.heart).items():
        wall, target = heart.meshes["myo"], folder / f"{TETRAHEDRA}{ending}"
        nodes, tets = fill(wall.points[ed_frame], wall.triangles)
        paths = [target / f"myo_{frame:03d}.vtu" for frame in range(heart.frames)]
        target.mkdir()
        _write_grids(carry(nodes, tets, wall, ed_frame), tets, paths)
        write_collection(target / "myo.pvd", {"myo": paths}, heart.times_ms)


def _write_grids(nodes: np.ndarray, tets: np.ndarray, paths: list[Path]) -> None:
    cells = vtkCellArray()
    cells.SetData(4, numpy_to_vtk(tets.astype(np.int32).ravel(), deep=True))
    space = vtkStringArray()  # where Slicer looks for a model's coordinate system
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    grid = vtkUnstructuredGrid()
    grid.SetCells(VTK_TETRA, cells)
    grid.GetFieldData().AddArray(space)

    writer = vtkXMLUnstructuredGridWriter()
    writer.SetInputData(grid)
    writer.SetCompressionLevel(1)
    writer.WriteToOutputStringOn()  # Python writes the file, so that a full disk raises
    for positions, path in zip(nodes, paths, strict=True):
        points = vtkPoints()
        points.SetData(numpy_to_vtk(positions, deep=True))
        grid.SetPoints(points)
        writer.Write()
        path.write_bytes(writer.GetOutputString().encode())
