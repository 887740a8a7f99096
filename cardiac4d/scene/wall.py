"""Thickness and thickening as colour on the beating wall."""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkDataObject

from cardiac4d.results.report.scales import UNMEASURED, WallMap, palette
from cardiac4d.scene.models import WALL_OPACITY

_SEGMENT = "segment"  # the array that numbers each vertex's, from 1
_COLOURS = 64


def mark_segments(
    browser: slicer.vtkMRMLSequenceBrowserNode, wall: slicer.vtkMRMLModelNode, segments: np.ndarray
) -> None:
    """segments: (vertices,), from 0."""
    for _, model in _frames(browser, wall):
        _set_array(model, _SEGMENT, (segments + 1).astype(np.uint8))


def paint_wall(
    browser: slicer.vtkMRMLSequenceBrowserNode, wall: slicer.vtkMRMLModelNode, maps: dict[str, WallMap]
) -> None:
    """Give each vertex its segment's values in every frame."""
    for frame, model in _frames(browser, wall):
        segments = vtk_to_numpy(model.GetPolyData().GetPointData().GetArray(_SEGMENT)) - 1
        for key, wall_map in maps.items():
            _set_array(model, key, wall_map.values[frame].astype(np.float32).take(segments))


def add_palette(wall: slicer.vtkMRMLModelNode, name: str) -> None:
    """The report's colours, ready for the Models module of any Slicer to turn on."""
    colours = slicer.vtkMRMLColorTableNode()
    colours.SetName(name)
    colours.SetTypeToUser()
    colours.SetHideFromEditors(False)
    colours.SetNumberOfColors(_COLOURS)
    for index, rgb in enumerate(palette((np.arange(_COLOURS) + 0.5) / _COLOURS)):
        colours.SetColor(index, str(index), *(rgb / 255))
    wall.GetDisplayNode().SetAndObserveColorNodeID(wall.GetScene().AddNode(colours).GetID())


def colour_wall(wall: slicer.vtkMRMLModelNode, key: str | None, maps: dict[str, WallMap]) -> None:
    """By one of the maps or, with None, by its structure."""
    display = wall.GetDisplayNode()
    with slicer.util.NodeModify(display):
        if ready := key or next(iter(maps), None):
            display.SetActiveScalar(ready, vtkDataObject.POINT)
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(*maps[ready].ticks[[0, -1]])
        if key and (colours := display.GetColorNode()):
            colours.GetScalarsToColors().SetNanColor(*np.divide(UNMEASURED, 255), 1)  # which a scene does not hold
        display.SetScalarVisibility(bool(key))
        display.SetOpacity(1 if key else WALL_OPACITY)


def shown_map(wall: slicer.vtkMRMLModelNode | None) -> str | None:
    display = wall and wall.GetDisplayNode()
    return display.GetActiveScalarName() if display and display.GetScalarVisibility() else None


def _frames(
    browser: slicer.vtkMRMLSequenceBrowserNode, wall: slicer.vtkMRMLModelNode
) -> list[tuple[int, slicer.vtkMRMLModelNode]]:
    """Each frame's model, and then the copy that is on show."""
    sequence = browser.GetSequenceNode(wall)
    stored = [sequence.GetNthDataNode(frame) for frame in range(sequence.GetNumberOfDataNodes())] if sequence else []
    return [*enumerate(stored), (browser.GetSelectedItemNumber(), wall)]


def _set_array(model: slicer.vtkMRMLModelNode, name: str, values: np.ndarray) -> None:
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    model.GetPolyData().GetPointData().AddArray(array)
    model.GetPolyData().Modified()
