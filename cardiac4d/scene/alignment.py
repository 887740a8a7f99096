"""A result's meshes without the shifts between breath-holds. They then miss the images, so they show only in 3D.

The images stay as they are: under such a transform, Slicer's sliders no longer reach all their slices.
"""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from cardiac4d.core.heart import SliceShifts
from cardiac4d.measurements.short_axis import axes_about
from cardiac4d.scene.images import in_ras
from cardiac4d.scene.result import ResultNodes

_ROLE = "Cardiac4D.alignment"
_STEP_MM, _MARGIN_MM = 0.5, 50  # of the grid, along the stack
_REACH_MM = 1000  # and across it


def is_aligned(nodes: ResultNodes) -> bool:
    transform = nodes.browser.GetNodeReference(_ROLE)
    return bool(transform) and any(model.GetParentTransformNode() is transform for model in nodes.models.values())


def set_aligned(nodes: ResultNodes, aligned: bool) -> None:
    if not (shifts := nodes.result.heart.slice_shifts):
        return
    transform = nodes.browser.GetNodeReference(_ROLE)
    if aligned and not transform:
        scene = nodes.browser.GetScene()
        transform = scene.AddNewNodeByClass("vtkMRMLGridTransformNode", f"{nodes.name} breath-hold alignment")
        transform.SetAndObserveTransformToParent(_undoing(shifts))
        nodes.adopt(transform)
        nodes.browser.SetNodeReferenceID(_ROLE, transform.GetID())
    for model in nodes.models.values():
        model.SetAndObserveTransformNodeID(transform.GetID() if aligned else None)
        model.GetDisplayNode().SetVisibility2D(not aligned)


def _undoing(shifts: SliceShifts) -> slicer.vtkOrientedGridTransform:
    """From the acquired heart to the aligned, in RAS."""
    heights = np.arange(shifts.heights_mm.min() - _MARGIN_MM, shifts.heights_mm.max() + _MARGIN_MM, _STEP_MM)
    on_axis = np.outer(heights, shifts.normal)
    axes = axes_about(in_ras(shifts.normal))
    grid = vtkImageData()
    grid.SetDimensions(2, 2, len(heights))
    grid.SetSpacing(2 * _REACH_MM, 2 * _REACH_MM, _STEP_MM)
    grid.SetOrigin((-_REACH_MM, -_REACH_MM, heights[0]) @ axes)
    grid.GetPointData().SetScalars(numpy_to_vtk(in_ras(shifts.undo(on_axis) - on_axis).repeat(4, axis=0), deep=True))
    directions = np.eye(4)
    directions[:3, :3] = axes.T
    matrix = vtkMatrix4x4()
    matrix.DeepCopy(directions.ravel())
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(matrix)
    transform.SetDisplacementGridData(grid)
    transform.SetInterpolationModeToLinear()
    return transform
