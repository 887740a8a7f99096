"""The measurements as a table node."""

from collections.abc import Iterable, Mapping

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray

from cardiac4d.measurements.measurements import Measurements
from cardiac4d.measurements.table import with_indexed


def add_measurements(scene: slicer.vtkMRMLScene, study: str) -> slicer.vtkMRMLTableNode:
    """Empty, for `fill_measurements`."""
    table = table_node({"Measurement": [], "Value": []})
    table.SetUseFirstColumnAsRowHeader(True)
    table.SetColumnTitle("Value", study)
    table.SetName(f"{study} measurements")
    return scene.AddNode(table)


def fill_measurements(table: slicer.vtkMRMLTableNode, measurements: Measurements, edits: Iterable[str]) -> None:
    """The warnings and the edits come first, where they cannot be scrolled out of sight."""
    rows = [(f"Warning {number}", warning) for number, warning in enumerate(measurements.warnings, 1)]
    rows += [("Edited", edit) for edit in edits]
    for plain, indexed in with_indexed(measurements.rows()):  # the view is narrow, and the unit tells the two apart
        for row in filter(None, (plain, indexed)):
            rows.append((f"{plain.name} ({row.unit})", row.text + f" ({row.note})" * bool(row.note)))
    # Slicer's table files lose whatever comes before a double quote.
    values = [value.replace('"', "'") for _, value in rows]
    refill(table, {"Measurement": [label for label, _ in rows], "Value": values})


def refill(table: slicer.vtkMRMLTableNode, columns: Mapping[str, list[str] | np.ndarray]) -> None:
    table.SetAndObserveTable(table_node(columns).GetTable())


def table_node(columns: Mapping[str, list[str] | np.ndarray]) -> slicer.vtkMRMLTableNode:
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
