"""The measurements as a table node."""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray

from cardiac4d.function.measurements import Measurements


def add_measurements(scene: slicer.vtkMRMLScene, study: str, measurements: Measurements) -> slicer.vtkMRMLTableNode:
    """The warnings come first, where they cannot be scrolled out of sight."""
    # Slicer's table files lose whatever comes before a double quote.
    rows = [("Warning", warning.replace('"', "'")) for warning in measurements.warnings]
    rows += [(f"{row.name} ({row.unit})", row.text) for row in measurements.rows()]
    table = table_node({"Measurement": [label for label, _ in rows], "Value": [value for _, value in rows]})
    table.SetUseFirstColumnAsRowHeader(True)
    table.SetColumnTitle("Value", study)
    table.SetName(f"{study} measurements")
    return scene.AddNode(table)


def table_node(columns: dict[str, list[str]] | dict[str, np.ndarray]) -> slicer.vtkMRMLTableNode:
    """A read-only table, not yet in a scene."""
    table = slicer.vtkMRMLTableNode()
    for name, values in columns.items():
        if isinstance(values, np.ndarray):
            column = numpy_to_vtk(values.astype(float), deep=True)
        else:
            column = vtkStringArray()
            for value in values:
                column.InsertNextValue(value)
        column.SetName(name)
        table.GetTable().AddColumn(column)
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    return table
