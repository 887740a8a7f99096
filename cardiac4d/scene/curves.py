"""The volume-time chart, with a marker on the current frame."""

import numpy as np
import slicer

from cardiac4d.function.measurements import Measurements
from cardiac4d.scene.models import colour
from cardiac4d.scene.tables import table_node
from cardiac4d.scene.timeline import Timeline

HEADROOM = 1.4  # of the largest volume: the legend fits above the curves
MARKER_COLOUR = (0.35, 0.35, 0.35)
MARKER_HEIGHT = "Volume (ml)"


def add_marker(
    scene: slicer.vtkMRMLScene, name: str, measurements: Measurements, timeline: Timeline
) -> slicer.vtkMRMLSequenceNode:
    """An upright line a frame. As a sequence it follows the beat in any Slicer, with or without this extension."""
    ends = np.array([0, _top_ml(measurements)])
    lines = (table_node({timeline.title: np.full(2, value), MARKER_HEIGHT: ends}) for value in timeline.values)
    return timeline.add_sequence(scene, name, lines)


def add_chart(
    scene: slicer.vtkMRMLScene,
    name: str,
    measurements: Measurements,
    timeline: Timeline,
    marker: slicer.vtkMRMLTableNode,
) -> slicer.vtkMRMLPlotChartNode:
    curves = {f"{key} (ml)": volumes for key, volumes in measurements.volumes_ml.items()}
    table = table_node({timeline.title: timeline.values, **curves})
    table.SetName(f"{name} volumes")
    scene.AddNode(table)

    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", f"{name} curves")
    for key in measurements.ventricles:
        _add_line(chart, key.upper(), table, f"{key} (ml)", colour(key), width=3)
    _add_line(chart, "Now", marker, MARKER_HEIGHT, MARKER_COLOUR, width=1.5)

    chart.SetTitle(_headline(measurements))
    chart.SetXAxisTitle(timeline.title)
    chart.SetYAxisTitle("Volume (ml)")
    chart.SetTitleFontSize(14)
    chart.SetAxisTitleFontSize(12)
    chart.SetLegendFontSize(12)
    # Fixed ranges keep the axes still while the marker moves.
    margin = 0.02 * np.ptp(timeline.values)
    chart.SetXAxisRangeAuto(False)
    chart.SetXAxisRange(timeline.values[0] - margin, timeline.values[-1] + margin)
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0, _top_ml(measurements))
    return chart


def _add_line(
    chart: slicer.vtkMRMLPlotChartNode,
    name: str,
    table: slicer.vtkMRMLTableNode,
    column: str,
    rgb: tuple[float, ...],
    width: float,
) -> None:
    series = chart.GetScene().AddNewNodeByClass("vtkMRMLPlotSeriesNode", name)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetPlotType(series.PlotTypeScatter)  # the line type would space the frames evenly, whatever their times
    series.SetXColumnName(table.GetColumnName(0))
    series.SetYColumnName(column)
    series.SetMarkerStyle(series.MarkerStyleNone)
    series.SetColor(rgb)
    series.SetLineWidth(width)
    chart.AddAndObservePlotSeriesNodeID(series.GetID())


def _headline(measurements: Measurements) -> str:
    """The layouts that come with Slicer have no room for the table, so the chart points to its warnings."""
    fractions = (f"{key.upper()} EF {ventricle.ef_percent:.1f}%" for key, ventricle in measurements.ventricles.items())
    return ", ".join(fractions) + ("\nRead the warnings in the table" if measurements.warnings else "")


def _top_ml(measurements: Measurements) -> float:
    return HEADROOM * max(float(measurements.volumes_ml[key].max()) for key in measurements.ventricles)
