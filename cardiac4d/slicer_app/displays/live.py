"""A live run in the scene: its slices, its heart and its curves; and a volume node as a source of slices."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.structures import LV, RV, STRUCTURES, VENTRICLES
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import outlines
from cardiac4d.live.protocol import SliceMessage
from cardiac4d.scene.charts import HEADROOM, add_line, table_node
from cardiac4d.scene.images import LPS_TO_RAS, image_data, in_ras, index_to_ras, world_matrix
from cardiac4d.scene.models import colour, style_model, surfaces
from cardiac4d.scene.nodes import view_node
from cardiac4d.scene.views import BACKGROUND, SLICE_SPAN, SLICE_VIEWS, THREE_D_VIEW, aim_camera, place_slice, show_chart
from cardiac4d.slicer_app.live_messages import Update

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

    def show(self, sent: SliceMessage | None) -> None:
        if sent:
            self._set_image(sent)
        else:
            self._grid = None
        self._layers.SetBackgroundVolumeID(self.volume.GetID() if sent else None)
        self.sheet.SetDisplayVisibility(bool(sent))

    def _set_image(self, sent: SliceMessage) -> None:
        grid, before = LPS_TO_RAS @ sent.index_to_lps, self.volume.GetImageData()
        self.volume.SetAndObserveImageData(image_data(sent.voxels))
        view_to_index = np.linalg.solve(grid, np.reshape(self._view.GetSliceToRAS().GetData(), (4, 4)))
        unmoved = self._grid is not None and np.allclose(self._grid, grid)
        on_plane = np.abs(view_to_index[2, [0, 1, 3]]).max() < 0.01
        if not (unmoved and on_plane and before.GetDimensions() == sent.voxels.shape[::-1]):  # else a zoom stays
            self._place(grid, np.array(sent.voxels.shape[:0:-1]))

        display, (low, high) = self.volume.GetDisplayNode(), np.percentile(sent.voxels[0, ::2, ::2], [1, 99.7])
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


SPAN_S = 6
_TIME = "Seconds before the last frame"


class LiveChart:
    """largest_ml: the larger ventricle's volume at end-diastole, which fixes the scale."""

    def __init__(self, scene: slicer.vtkMRMLScene, largest_ml: float) -> None:
        self.table = table_node({name: np.zeros(2) for name in (_TIME, *VENTRICLES)})
        self.table.SetName("Live volumes")
        scene.AddNode(self.table)
        self.chart = chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", "Live curves")
        for key in VENTRICLES:
            add_line(chart, key.upper(), self.table, key, colour(key), width=3)
        self._series = {key: chart.GetNthPlotSeriesNode(index) for index, key in enumerate(VENTRICLES)}
        chart.SetXAxisTitle(_TIME)
        chart.SetYAxisTitle("Volume (ml)")
        chart.SetTitleFontSize(16)
        chart.SetAxisTitleFontSize(12)
        chart.SetLegendFontSize(12)
        chart.SetXAxisRangeAuto(False)
        chart.SetXAxisRange(-SPAN_S, 0)
        chart.SetYAxisRangeAuto(False)
        chart.SetYAxisRange(0, HEADROOM * largest_ml)

    @property
    def nodes(self) -> list[slicer.vtkMRMLNode]:
        return [self.chart, *self._series.values(), self.table]

    def show(self, curve: np.ndarray) -> None:
        """curve: as an `Update` has it."""
        # A plot of fewer than two points logs errors.
        curve = np.concatenate([np.tile([-SPAN_S, np.nan, np.nan], (2, 1)), curve])
        table = self.table.GetTable()
        for index, values in enumerate(curve.T):
            column, name = table.GetColumn(index), table.GetColumnName(index)
            column.DeepCopy(numpy_to_vtk(np.ascontiguousarray(values)))
            column.SetName(name)
        table.Modified()

    def mark(self, title: str, grey: tuple[float, ...] | None) -> None:
        self.chart.SetTitle(title)
        for key, series in self._series.items():
            series.SetColor(grey or colour(key))


STALE_GREY = (0.5, 0.5, 0.5)
STALE_BACKGROUND = (0.3, 0.05, 0.05)
WALL_OPACITY, CAVITY_OPACITY = 0.25, 0.55  # the slice and the outlines must show through
CAMERA_SPAN = 1.4  # of the heart's diameter
_LIFT_MM = 0.4  # of an outline from each face of its slice, which would otherwise hide half of it


class LiveDisplay:
    """It starts as stale. None of its nodes is saved with the scene, where they would look live for ever."""

    def __init__(self, scene: slicer.vtkMRMLScene, heart: BeatingHeart) -> None:
        self._scene, self._heart = scene, heart
        self.models, self.outlines = {}, {}
        for key, mesh in heart.meshes.items():
            name = f"Live {STRUCTURES[key].name.lower()}"
            self.models[key] = model = add_passing_node(scene, "vtkMRMLModelNode", name)
            model.SetAndObservePolyData(next(surfaces(mesh)))
            style_model(model, key)
            model.GetDisplayNode().SetOpacity(WALL_OPACITY if STRUCTURES[key].is_wall else CAVITY_OPACITY)
            model.GetDisplayNode().SetBackfaceCulling(True)
            self.outlines[key] = outline = add_passing_node(scene, "vtkMRMLModelNode", f"{name} outline")
            outline.SetAndObservePolyData(vtkPolyData())
            outline.GetDisplayNode().SetColor(colour(key))
            outline.GetDisplayNode().SetLighting(False)
            outline.GetDisplayNode().SetLineWidth(2 if STRUCTURES[key].is_wall else 4)
        ventricles = [heart.meshes[key] for key in VENTRICLES]
        self.chart = LiveChart(
            scene, max(enclosed_volume(mesh.points[0], mesh.triangles) for mesh in ventricles) / 1000
        )
        for node in self.chart.nodes:
            node.SetSaveWithScene(False)

        everything = in_ras(np.concatenate([mesh.points[0] for mesh in heart.meshes.values()]))
        self._centre = (everything.min(axis=0) + everything.max(axis=0)) / 2
        self._diameter_mm = 2 * np.linalg.norm(everything - self._centre, axis=1).max()
        self.panes = [SlicePane(scene, name, self._centre, self._diameter_mm) for name in SLICE_VIEWS]
        self._take_views()
        self.mark("", live=False)

    def show(self, update: Update) -> None:
        """Where the slices missed the heart, it stays as it last was."""
        self.chart.show(update.curve)
        for pane, sent in zip_longest(self.panes, update.slices):
            pane.show(sent)
        for key, points in update.points.items():
            mesh = replace(self._heart.meshes[key], points=points[None])
            self.models[key].GetPolyData().ShallowCopy(next(surfaces(mesh)))
            self.outlines[key].GetPolyData().ShallowCopy(_outline(mesh, update.slices))

    def mark(self, title: str, *, live: bool) -> None:
        """A stale heart is grey, on red, and has no outlines: they would not belong to the slice."""
        for key, model in self.models.items():
            model.GetDisplayNode().SetColor(colour(key) if live else STALE_GREY)
            model.GetDisplayNode().SetVisibility2D(live)
            self.outlines[key].SetDisplayVisibility(live)
        for pane in self.panes:
            pane.volume.SetName(title)  # a slice view shows this name, and may be the only view in sight
        self.chart.mark(title, None if live else STALE_GREY)
        self._set_background(BACKGROUND if live else STALE_BACKGROUND)

    def remove(self) -> None:
        self._set_background(BACKGROUND)
        # A plot view goes on drawing a chart that is removed while it is on show.
        show_chart(self._scene, None)
        shown = [*self.models.values(), *self.outlines.values()]
        shown += [node for pane in self.panes for node in (pane.sheet, pane.volume)]
        for node in (*self.chart.nodes, *shown, *(node.GetDisplayNode() for node in shown)):
            if node and self._scene.IsNodePresent(node):
                self._scene.RemoveNode(node)

    def _take_views(self) -> None:
        show_chart(self._scene, self.chart.chart)
        apex = in_ras(self._heart.long_axis)
        lv, rv = (in_ras(self._heart.meshes[key].points[0].mean(axis=0)) for key in (LV, RV))
        front = np.cross(rv - lv, apex)
        aim_camera(
            self._scene,
            self._centre,
            front / np.linalg.norm(front) + 0.5 * apex,
            -apex,
            CAMERA_SPAN * self._diameter_mm,
        )

    def _set_background(self, rgb: tuple[float, ...]) -> None:
        view = view_node(self._scene, "vtkMRMLViewNode", THREE_D_VIEW)
        view.SetBackgroundColor(rgb)
        view.SetBackgroundColor2(rgb)


def _outline(mesh: BeatingMesh, slices: list[SliceMessage]) -> vtkPolyData:
    """Lines in RAS. Slicer draws a model's section in the slice views, but not on a slice in 3D."""
    ends = []
    for sent in slices:
        grid = sent.index_to_lps
        segments = outlines(mesh, 0, grid, 1)[1].reshape(-1, 2) @ grid[:3, :2].T + grid[:3, 3]
        lift = _LIFT_MM * grid[:3, 2] / np.linalg.norm(grid[:3, 2])
        ends += [segments + lift, segments - lift]
    points, lines, outline = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(in_ras(np.concatenate(ends)), deep=True))
    lines.SetData(2, numpy_to_vtk(np.arange(points.GetNumberOfPoints(), dtype=np.int32), deep=True))
    outline.SetPoints(points)
    outline.SetLines(lines)
    return outline


class VolumeWatch:
    """What the node holds at the start may be hours old, so only later images count."""

    def __init__(self, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        self._volume = volume
        self._seen = self._changed_at()

    def take(self, time_of_day_s: float) -> SliceMessage | None:
        """A copy of the image, where the views show it, if it is new."""
        changed_at = self._changed_at()
        if changed_at in (self._seen, None):
            return None
        self._seen = changed_at
        index_to_lps = LPS_TO_RAS @ world_matrix(self._volume.GetParentTransformNode()) @ index_to_ras(self._volume)
        return SliceMessage(time_of_day_s, slicer.util.arrayFromVolume(self._volume).copy(), index_to_lps)

    def _changed_at(self) -> int | None:
        image = self._volume.GetImageData()
        return image.GetMTime() if image and image.GetPointData().GetScalars() else None
