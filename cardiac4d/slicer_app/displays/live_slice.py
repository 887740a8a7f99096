"""One live slice: in a slice view, and as a sheet through the heart in 3D."""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from cardiac4d.live.shot import Shot
from cardiac4d.scene.images import LPS_TO_RAS, image_data
from cardiac4d.scene.nodes import view_node
from cardiac4d.scene.views import SLICE_SPAN, place_slice

SHEET_SPAN = 0.85  # of the heart's diameter. Slicer's own sheet is as large as the slice view, and hides the heart.
_GREY_DRIFT = 0.25  # of the window, before it is set again: one that followed every frame would flicker


class SlicePane:
    """name: the slice view's. centre, diameter_mm: the heart's, in RAS."""

    def __init__(self, scene: slicer.vtkMRMLScene, name: str, centre: np.ndarray, diameter_mm: float) -> None:
        self._centre, self._diameter_mm = centre, diameter_mm
        self._grid: np.ndarray | None = None
        self._view = view_node(scene, "vtkMRMLSliceNode", name)
        self._view.SetSliceVisible(False)
        self._layers = view_node(scene, "vtkMRMLSliceCompositeNode", name)
        self._layers.SetForegroundVolumeID(None)
        self._layers.SetLabelVolumeID(None)
        self.volume = add_passing_node(scene, "vtkMRMLScalarVolumeNode", "Live slice")
        self.sheet = add_passing_node(scene, "vtkMRMLModelNode", "Live sheet")
        self.sheet.GetDisplayNode().SetColor(1, 1, 1)
        self.sheet.GetDisplayNode().SetLighting(False)
        self.sheet.GetDisplayNode().SetInterpolateTexture(True)
        self.show(None)

    def show(self, shot: Shot | None) -> None:
        if shot:
            self._set_picture(shot)
        else:
            self._grid = None
        self._layers.SetBackgroundVolumeID(self.volume.GetID() if shot else None)
        self.sheet.SetDisplayVisibility(bool(shot))

    def _set_picture(self, shot: Shot) -> None:
        grid, before = LPS_TO_RAS @ shot.index_to_lps, self.volume.GetImageData()
        self.volume.SetAndObserveImageData(image_data(shot.voxels))
        view_to_index = np.linalg.solve(grid, np.reshape(self._view.GetSliceToRAS().GetData(), (4, 4)))
        unmoved = self._grid is not None and np.allclose(self._grid, grid)
        on_plane = np.abs(view_to_index[2, [0, 1, 3]]).max() < 0.01
        if not (unmoved and on_plane and before.GetDimensions() == shot.voxels.shape[::-1]):  # else a zoom stays
            self._place(grid, np.array(shot.voxels.shape[:0:-1]))

        display, (low, high) = self.volume.GetDisplayNode(), np.percentile(shot.voxels[0, ::2, ::2], [1, 99.7])
        drift = abs(low - display.GetWindowLevelMin()) + abs(high - display.GetWindowLevelMax())
        if display.GetAutoWindowLevel() or drift > _GREY_DRIFT * display.GetWindow():
            display.AutoWindowLevelOff()
            display.SetWindowLevelMinMax(low, high)
        self.sheet.GetDisplayNode().SetTextureImageDataConnection(display.GetOutputImageDataConnection())

    def _place(self, grid: np.ndarray, size: np.ndarray) -> None:
        """grid: from indices to RAS, its third axis normal to the slice. size: (columns, rows)."""
        self._grid, matrix = grid, vtkMatrix4x4()
        matrix.DeepCopy(grid.ravel())
        self.volume.SetIJKToRASMatrix(matrix)
        axes, origin = grid[:3, :2], grid[:3, 3]
        pixel_mm, middle = np.linalg.norm(axes, axis=0), np.linalg.solve(grid, [*self._centre, 1])[:2]
        right, down = (axes / pixel_mm).T
        place_slice(self._view, np.cross(down, right), right, axes @ middle + origin, SLICE_SPAN * self._diameter_mm)

        reach = SHEET_SPAN * self._diameter_mm / 2 / pixel_mm
        corners = (middle + reach * [(-1, -1), (1, -1), (1, 1), (-1, 1)]).clip(-0.5, size - 0.5)
        points, quad, sheet = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(corners @ axes.T + origin, deep=True))
        quad.InsertNextCell(4, [0, 1, 2, 3])
        sheet.SetPoints(points)
        sheet.SetPolys(quad)
        sheet.GetPointData().SetTCoords(numpy_to_vtk((corners + 0.5) / size, deep=True))
        self.sheet.SetAndObservePolyData(sheet)


def add_passing_node(scene: slicer.vtkMRMLScene, class_name: str, name: str) -> slicer.vtkMRMLDisplayableNode:
    """One that is not saved with the scene, and that no list offers: it cannot be deleted, or chosen to be followed."""
    node = getattr(slicer, class_name)()
    node.SetName(name)
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    scene.AddNode(node).CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSaveWithScene(False)
    return node
