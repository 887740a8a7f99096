"""Levels of a volume as triangle meshes."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D


def isosurface(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points and triangles of the zero level, facing the positive side."""
    surface = flying_edges(voxels, 0)
    triangles = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return vtk_to_numpy(surface.GetPoints().GetData()).astype(float), triangles[:, ::-1].copy()


def flying_edges(voxels: np.ndarray, level: float) -> vtkPolyData:
    """A level of (z, y, x) voxels, in (x, y, z) indices."""
    image = vtkImageData()
    image.SetDimensions(voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel()))
    edges = vtkFlyingEdges3D()
    edges.SetInputData(image)
    edges.SetValue(0, level)
    edges.ComputeNormalsOff()
    edges.ComputeScalarsOff()
    edges.Update()
    return edges.GetOutput()
