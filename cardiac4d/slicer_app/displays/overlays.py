"""The layouts and the nodes that show work in progress. A saved scene leaves those nodes out."""

from collections.abc import Iterable, Sequence

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from cardiac4d.scene.images import in_ras
from cardiac4d.scene.nodes import view_node
from cardiac4d.scene.views import SLICE_VIEWS, THREE_D_VIEW, layout_view, split


class Overlays:
    """Makes such nodes, and removes them together."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        self.scene = scene
        self._nodes: list[slicer.vtkMRMLNode] = []

    def node(self, class_name: str) -> slicer.vtkMRMLNode:
        node = getattr(slicer, class_name)()
        node.SetSaveWithScene(False)
        node.SetHideFromEditors(True)
        node.SetSelectable(False)
        self._nodes.append(self.scene.AddNode(node))
        return node

    def shown(self, class_name: str) -> slicer.vtkMRMLDisplayableNode:
        """A node with its display node."""
        display, node = self.node(class_name.replace("Node", "DisplayNode")), self.node(class_name)
        node.SetAndObserveDisplayNodeID(display.GetID())
        return node

    def image(self, low: float, high: float) -> slicer.vtkMRMLScalarVolumeNode:
        volume = self.shown("vtkMRMLScalarVolumeNode")
        volume.SetName("Echo")
        display = volume.GetDisplayNode()
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(low, high)
        return volume

    def model(self, views: Iterable[slicer.vtkMRMLAbstractViewNode]) -> slicer.vtkMRMLModelNode:
        model = self.shown("vtkMRMLModelNode")
        model.SetAndObservePolyData(vtkPolyData())
        for view in views:
            model.GetDisplayNode().AddViewNodeID(view.GetID())
        return model

    def ink(
        self, views: Iterable[slicer.vtkMRMLAbstractViewNode], rgb: Sequence[int], pixels: int, opacity: float = 1
    ) -> slicer.vtkMRMLModelNode:
        """For `draw`. It keeps its width at any zoom, and is projected onto slices that it does not lie in."""
        model = self.model(views)
        display = model.GetDisplayNode()
        display.SetColor([channel / 255 for channel in rgb])
        display.SetLighting(False)
        display.SetLineWidth(pixels)
        display.SetVisibility2D(True)
        display.SetSliceDisplayModeToProjection()
        display.SetSliceIntersectionThickness(pixels)
        display.SetSliceIntersectionOpacity(opacity)
        return model

    def remove(self) -> None:
        while self._nodes:
            if self.scene.IsNodePresent(node := self._nodes.pop()):
                self.scene.RemoveNode(node)


def draw(model: slicer.vtkMRMLModelNode, lines: Sequence[np.ndarray], *, dots: bool = False) -> None:
    """lines: (points, 3) each, LPS. dots: show their points instead."""
    lines = [line for line in lines if len(line)]
    surface = vtkPolyData()
    if lines:
        points, cells = vtkPoints(), vtkCellArray()
        points.SetData(numpy_to_vtk(in_ras(np.concatenate(lines)), deep=True))
        offsets = np.cumsum([0, *map(len, lines)], dtype=np.int32)
        cells.SetData(numpy_to_vtk(offsets, deep=True), numpy_to_vtk(np.arange(offsets[-1], dtype=np.int32), deep=True))
        surface.SetPoints(points)
        (surface.SetVerts if dots else surface.SetLines)(cells)
    if lines or model.GetPolyData().GetNumberOfPoints():
        model.SetAndObservePolyData(surface)


def set_layers(
    scene: slicer.vtkMRMLScene,
    view: str,
    background: slicer.vtkMRMLVolumeNode | None,
    labels: slicer.vtkMRMLVolumeNode | None = None,
) -> None:
    layers = view_node(scene, "vtkMRMLSliceCompositeNode", view)
    with slicer.util.NodeModify(layers):
        layers.SetBackgroundVolumeID(background and background.GetID())
        layers.SetForegroundVolumeID(None)
        layers.SetLabelVolumeID(labels and labels.GetID())


AXIS_LAYOUT, DRAWING_LAYOUT, RULER_LAYOUT = 4405, 4406, 4411  # saved scenes hold these numbers

PREVIEW_VIEWS = ("RadialA", "RadialB", "RadialC")  # two planes along the axis, and one across it
DRAWING_VIEW = "RadialDrawing"


def register_radial_layouts(scene: slicer.vtkMRMLScene) -> None:
    """Call this before a scene can be opened, as `register_layout`."""
    own = [layout_view("vtkMRMLSliceNode", name, name[0]) for name in SLICE_VIEWS]
    previews = [layout_view("vtkMRMLSliceNode", name, name[-1]) for name in PREVIEW_VIEWS]
    drawing = [layout_view("vtkMRMLSliceNode", DRAWING_VIEW, "D"), layout_view("vtkMRMLViewNode", THREE_D_VIEW, "1")]
    if layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        rows = [split("horizontal", own), split("horizontal", previews)]
        layout.AddLayoutDescription(RULER_LAYOUT, split("horizontal", drawing[:1]))
        layout.AddLayoutDescription(AXIS_LAYOUT, split("vertical", rows))
        layout.AddLayoutDescription(DRAWING_LAYOUT, split("horizontal", drawing).replace('"500"', '"1000"', 1))


def radial_view(scene: slicer.vtkMRMLScene, name: str) -> slicer.vtkMRMLSliceNode:
    """One of the views above, which neither follows the others nor takes a volume that the user loads."""
    node = view_node(scene, "vtkMRMLSliceNode", name)
    node.SetViewGroup(DRAWING_LAYOUT)
    view_node(scene, "vtkMRMLSliceCompositeNode", name).SetDoPropagateVolumeSelection(False)
    return node
