"""A live run in the views: the slices in 2D and 3D, the heart with its outlines on them, and the curves."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import outlines
from cardiac4d.live.shot import Shot
from cardiac4d.scene.images import LPS_TO_RAS
from cardiac4d.scene.models import colour, style_model, surfaces
from cardiac4d.scene.nodes import view_node
from cardiac4d.scene.views import BACKGROUND, SLICE_VIEWS, THREE_D_VIEW, aim_camera, show_chart
from cardiac4d.slicer_app.displays.live_chart import LiveChart
from cardiac4d.slicer_app.displays.live_slice import SlicePane, add_passing_node
from cardiac4d.slicer_app.live_messages import Update

STALE_GREY = (0.5, 0.5, 0.5)
STALE_BACKGROUND = (0.3, 0.05, 0.05)
OPACITY = {"lv": 0.6, "myo": 0.25, "rv": 0.5}  # the slice and the outlines must show through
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
            model.GetDisplayNode().SetOpacity(OPACITY[key])
            model.GetDisplayNode().SetBackfaceCulling(True)
            self.outlines[key] = outline = add_passing_node(scene, "vtkMRMLModelNode", f"{name} outline")
            outline.SetAndObservePolyData(vtkPolyData())
            outline.GetDisplayNode().SetColor(colour(key))
            outline.GetDisplayNode().SetLighting(False)
            outline.GetDisplayNode().SetLineWidth(2 if key == "myo" else 4)
        ventricles = (heart.meshes["lv"], heart.meshes["rv"])
        self.chart = LiveChart(
            scene, max(enclosed_volume(mesh.points[0], mesh.triangles) for mesh in ventricles) / 1000
        )
        for node in self.chart.nodes:
            node.SetSaveWithScene(False)

        everything = _to_ras(np.concatenate([mesh.points[0] for mesh in heart.meshes.values()]))
        self._centre = (everything.min(axis=0) + everything.max(axis=0)) / 2
        self._diameter_mm = 2 * np.linalg.norm(everything - self._centre, axis=1).max()
        self.panes = [SlicePane(scene, name, self._centre, self._diameter_mm) for name in SLICE_VIEWS]
        self._take_views()
        self.mark("", live=False)

    def show(self, update: Update) -> None:
        """Where the slices missed the heart, it stays as it last was."""
        self.chart.show(update.curve)
        for pane, shot in zip_longest(self.panes, update.slices):
            pane.show(shot)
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
        apex = _to_ras(self._heart.long_axis)
        lv, rv = (_to_ras(self._heart.meshes[key].points[0].mean(axis=0)) for key in ("lv", "rv"))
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


def _outline(mesh: BeatingMesh, slices: list[Shot]) -> vtkPolyData:
    """Lines in RAS. Slicer draws a model's section in the slice views, but not on a slice in 3D."""
    ends = []
    for shot in slices:
        grid = shot.index_to_lps
        segments = outlines(mesh, 0, grid, 1)[1].reshape(-1, 2) @ grid[:3, :2].T + grid[:3, 3]
        lift = _LIFT_MM * grid[:3, 2] / np.linalg.norm(grid[:3, 2])
        ends += [segments + lift, segments - lift]
    points, lines, outline = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(_to_ras(np.concatenate(ends)), deep=True))
    lines.SetData(2, numpy_to_vtk(np.arange(points.GetNumberOfPoints(), dtype=np.int32), deep=True))
    outline.SetPoints(points)
    outline.SetLines(lines)
    return outline


def _to_ras(lps: np.ndarray) -> np.ndarray:
    return lps * LPS_TO_RAS.diagonal()[:3]
