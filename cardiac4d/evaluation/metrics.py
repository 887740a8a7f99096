"""Overlap and distance between a result and its labels."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

_SURFACE_POINTS = 50_000

Mesh = tuple[np.ndarray, np.ndarray]  # (vertices, 3) millimetres, and (triangles, 3)


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(200 * (first & second).sum() / (first.sum() + second.sum()))


def chamfer_mm2(first: Mesh, second: Mesh) -> float:
    """The mean squared distance to the other surface's nearest point, both directions added."""
    a, b = _sample(*first), _sample(*second)
    return float(np.square(KDTree(b).query(a)[0]).mean() + np.square(KDTree(a).query(b)[0]).mean())


def label_surface(mask: np.ndarray, spacing_mm: np.ndarray) -> Mesh:
    """The zero level of a (slices, rows, columns) mask's in-plane signed distance, as points and triangles.

    The distance is interpolated between slices, and the surface is capped half a slice beyond the first and last.
    """
    box = ndimage.find_objects(mask.astype(np.uint8))[0]
    margin = 8
    cropped = np.pad(mask[box], ((0, 0), (margin, margin), (margin, margin)))
    distances = np.stack(
        [
            ndimage.distance_transform_edt(~plane, spacing_mm[1::-1])
            - ndimage.distance_transform_edt(plane, spacing_mm[1::-1])
            for plane in cropped
        ]
    )
    # Each end slice is repeated half a slice further out, and then again with no inside, which makes the cap.
    layers = np.concatenate([np.abs(distances[:1]), distances[:1], distances, distances[-1:], np.abs(distances[-1:])])
    heights = np.concatenate([[-0.501, -0.499], np.arange(len(distances)), len(distances) - np.array([0.501, 0.499])])
    image = vtkImageData()
    image.SetDimensions(layers.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(layers.ravel()))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 0)
    contour.Update()
    points = vtk_to_numpy(contour.GetOutput().GetPoints().GetData()).astype(float)
    points[:, 2] = np.interp(points[:, 2], np.arange(len(heights)), heights)
    corner = np.array([box[2].start - margin, box[1].start - margin, box[0].start])
    triangles = vtk_to_numpy(contour.GetOutput().GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
    return (points + corner) * spacing_mm, triangles


def _sample(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(_SURFACE_POINTS, 3), spread evenly over the surface."""
    random = np.random.default_rng(0)
    corners = points[triangles].astype(float)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    drawn = corners[random.choice(len(corners), _SURFACE_POINTS, p=areas / areas.sum())]
    return np.einsum("pc,pcx->px", random.dirichlet(np.ones(3), _SURFACE_POINTS), drawn)
