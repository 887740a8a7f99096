"""The layouts for setting a scale and an axis, and for drawing."""

import slicer

from cardiac4d.scene.layout import split, view
from cardiac4d.scene.nodes import view_node
from cardiac4d.scene.views import SLICE_VIEWS, THREE_D_VIEW

AXIS_LAYOUT, DRAWING_LAYOUT, RULER_LAYOUT = 4405, 4406, 4411  # saved scenes hold these numbers

PREVIEW_VIEWS = ("RadialA", "RadialB", "RadialC")  # two planes along the axis, and one across it
DRAWING_VIEW = "RadialDrawing"


def register_radial_layouts(scene: slicer.vtkMRMLScene) -> None:
    """Call this before a scene can be opened, as `register_layout`."""
    own = [view("vtkMRMLSliceNode", name, name[0]) for name in SLICE_VIEWS]
    previews = [view("vtkMRMLSliceNode", name, name[-1]) for name in PREVIEW_VIEWS]
    drawing = [view("vtkMRMLSliceNode", DRAWING_VIEW, "D"), view("vtkMRMLViewNode", THREE_D_VIEW, "1")]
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
