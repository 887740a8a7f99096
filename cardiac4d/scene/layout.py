"""The layout of a result: three slices, over the 3D heart, the curves and the table."""

import slicer

from cardiac4d.scene.views import PLOT_VIEW, SLICE_VIEWS, TABLE_VIEW, THREE_D_VIEW

LAYOUT = 4404  # saved scenes hold this number


def register_layout(scene: slicer.vtkMRMLScene) -> None:
    """Call this before a scene can be opened: a scene that was saved in the layout does not describe it."""
    slices = [view("vtkMRMLSliceNode", name, name[0]) for name in SLICE_VIEWS]
    others = [
        view("vtkMRMLViewNode", THREE_D_VIEW, "1"),
        view("vtkMRMLPlotViewNode", PLOT_VIEW, "P"),
        view("vtkMRMLTableViewNode", TABLE_VIEW, "T"),
    ]
    description = split("vertical", [split("horizontal", slices), split("horizontal", others)])
    if layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode"):  # there is none without a main window
        layout.AddLayoutDescription(LAYOUT, description)


def split(direction: str, parts: list[str]) -> str:
    items = "".join(f'<item splitSize="500">{part}</item>' for part in parts)
    return f'<layout type="{direction}" split="true">{items}</layout>'


def view(class_name: str, name: str, label: str) -> str:
    return (
        f'<view class="{class_name}" singletontag="{name}">'
        f'<property name="viewlabel" action="default">{label}</property></view>'
    )
