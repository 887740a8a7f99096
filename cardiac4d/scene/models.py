"""A beating mesh as a model sequence."""

from collections.abc import Iterator

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals

from cardiac4d.core.heart import BeatingMesh
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.scene.images import LPS_TO_RAS
from cardiac4d.scene.timeline import Timeline

WALL_OPACITY = 0.35


def add_mesh(
    scene: slicer.vtkMRMLScene, name: str, mesh: BeatingMesh, timeline: Timeline
) -> slicer.vtkMRMLSequenceNode:
    return timeline.add_sequence(scene, name, _models(mesh))


def style_model(model: slicer.vtkMRMLModelNode, key: str) -> None:
    """Solid cavities inside a translucent wall, each with its outline on the slices."""
    display = model.GetDisplayNode()
    display.SetColor(colour(key))
    display.SetOpacity(WALL_OPACITY if key == "myo" else 1.0)
    display.SetBackfaceCulling(key == "myo")  # or its inner sheet would mottle the cavity, with which it coincides
    display.SetAmbient(0.15)
    display.SetDiffuse(0.85)
    display.SetSpecular(0.15)
    display.SetPower(20)
    display.SetVisibility2D(True)
    # The wall's inner outline is the cavity's too: the wider line shows from under the other.
    display.SetSliceIntersectionThickness(1 if key == "myo" else 3 if key == "lv" else 2)


def colour(key: str) -> tuple[float, ...]:
    return tuple(channel / 255 for channel in STRUCTURES[key].rgb)


def model_points(model: slicer.vtkMRMLModelNode) -> np.ndarray:
    """(vertices, 3), RAS. The like in `slicer.util` imports all of VTK, which takes half a second."""
    return vtk_to_numpy(model.GetPolyData().GetPoints().GetData()).astype(float)


def surfaces(mesh: BeatingMesh) -> Iterator[vtkPolyData]:
    """One a frame, in RAS."""
    triangles = vtkCellArray()
    triangles.SetData(3, numpy_to_vtk(mesh.triangles.astype(np.int32).ravel(), deep=True))
    for frame_points in mesh.points:
        points = vtkPoints()
        points.SetData(numpy_to_vtk((frame_points * LPS_TO_RAS.diagonal()[:3]).astype(np.float32), deep=True))
        surface = vtkPolyData()
        surface.SetPoints(points)
        surface.SetPolys(triangles)
        normals = vtkTriangleMeshPointNormals()
        normals.SetInputData(surface)
        normals.Update()
        yield normals.GetOutput()


def _models(mesh: BeatingMesh) -> Iterator[slicer.vtkMRMLModelNode]:
    for surface in surfaces(mesh):
        model = slicer.vtkMRMLModelNode()
        model.SetAndObservePolyData(surface)
        yield model
