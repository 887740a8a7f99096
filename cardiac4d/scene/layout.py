"""The layouts of a result, and of a live run."""

import slicer

from cardiac4d.scene.views import PLOT_VIEW, SLICE_VIEWS, TABLE_VIEW, THREE_D_VIEW

LAYOUT = 4404  # saved scenes hold this number
LIVE_LAYOUTS = {1: 4451, 2: 4452, 3: 4453}  # by the number of slices on show


def register_layout(scene: slicer.vtkMRMLScene) -> None:
    """Call this before a scene can be opened: a scene that was saved in the layout does not describe it."""
    slices = [view("vtkMRMLSliceNode", name, name[0]) for name in SLICE_VIEWS]
    heart, plot = view("vtkMRMLViewNode", THREE_D_VIEW, "1"), view("vtkMRMLPlotViewNode", PLOT_VIEW, "P")
    table = view("vtkMRMLTableViewNode", TABLE_VIEW, "T")
    descriptions = {LAYOUT: split("vertical", [split("horizontal", slices), split("horizontal", [heart, plot, table])])}
    for count, number in LIVE_LAYOUTS.items():
        # Slices go one above another, since side by side their title bars would not fit a laptop's screen.
        columns = ([heart], [slices[0], plot]) if count == 1 else ([heart, plot], slices[:count])
        descriptions[number] = split("horizontal", [split("vertical", column) for column in columns])
    if layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode"):  # there is none without a main window
        for number, description in descriptions.items():
            layout.AddLayoutDescription(number, description)


def split(direction: str, parts: list[str]) -> str:
    items = "".join(f'<item splitSize="500">{part}</item>' for part in parts)
    return f'<layout type="{direction}" split="true">{items}</layout>'


def view(class_name: str, name: str, label: str) -> str:
    return (
        f'<view class="{class_name}" singletontag="{name}">'
        f'<property name="viewlabel" action="default">{label}</property></view>'
    )
