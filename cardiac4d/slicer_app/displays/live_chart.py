"""The scrolling volume curves of a live run."""

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk

from cardiac4d.scene.curves import HEADROOM, add_line
from cardiac4d.scene.models import colour
from cardiac4d.scene.tables import table_node

SPAN_S = 6
_TIME = "Seconds before the last frame"
_VENTRICLES = ("lv", "rv")


class LiveChart:
    """largest_ml: the larger ventricle's volume at end-diastole, which fixes the scale."""

    def __init__(self, scene: slicer.vtkMRMLScene, largest_ml: float) -> None:
        self.table = table_node({name: np.zeros(2) for name in (_TIME, *_VENTRICLES)})
        self.table.SetName("Live volumes")
        scene.AddNode(self.table)
        self.chart = chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", "Live curves")
        for key in _VENTRICLES:
            add_line(chart, key.upper(), self.table, key, colour(key), width=3)
        self._series = {key: chart.GetNthPlotSeriesNode(index) for index, key in enumerate(_VENTRICLES)}
        chart.SetXAxisTitle(_TIME)
        chart.SetYAxisTitle("Volume (ml)")
        chart.SetTitleFontSize(16)
        chart.SetAxisTitleFontSize(12)
        chart.SetLegendFontSize(12)
        chart.SetXAxisRangeAuto(False)
        chart.SetXAxisRange(-SPAN_S, 0)
        chart.SetYAxisRangeAuto(False)
        chart.SetYAxisRange(0, HEADROOM * largest_ml)

    @property
    def nodes(self) -> list[slicer.vtkMRMLNode]:
        return [self.chart, *self._series.values(), self.table]

    def show(self, curve: np.ndarray) -> None:
        """curve: as an `Update` has it."""
        # A plot of fewer than two points logs errors.
        curve = np.concatenate([np.tile([-SPAN_S, np.nan, np.nan], (2, 1)), curve])
        table = self.table.GetTable()
        for index, values in enumerate(curve.T):
            column, name = table.GetColumn(index), table.GetColumnName(index)
            column.DeepCopy(numpy_to_vtk(np.ascontiguousarray(values)))
            column.SetName(name)
        table.Modified()

    def mark(self, title: str, grey: tuple[float, ...] | None) -> None:
        self.chart.SetTitle(title)
        for key, series in self._series.items():
            series.SetColor(grey or colour(key))
