"""What the modules' self-tests share."""

import os
import time
from unittest import SkipTest

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from cardiac4d.slicer_app.jobs import BASE, NETWORKS, PHANTOM_EF_PERCENT, lacking
from cardiac4d.slicer_app.widgets.loading import Sample, moduleWidget
from cardiac4d.slicer_app.widgets.result_panel import ResultPanel
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.worker_client import INTERPRETER_SETTING

_EF_ROW = "LV ejection fraction (%)"
_TICK_S = 0.02


def openWithPhantom(sample: Sample) -> ScriptedLoadableModuleWidget:
    """Gives the module's widget. Under ctest nothing can be installed, and CARDIAC4D_PYTHON may name a Python."""
    if slicer.app.testingEnabled():  # whose settings are thrown away
        qt.QSettings().setValue(INTERPRETER_SETTING, os.environ.get("CARDIAC4D_PYTHON", ""))
    slicer.mrmlScene.Clear()
    sample.load()
    widget = moduleWidget(sample.module)
    assert widget.chooser.source()
    if slicer.app.testingEnabled() and not qt.QSettings().value(INTERPRETER_SETTING) and lacking(BASE | NETWORKS):
        raise SkipTest("The phantom loads. To analyse it, set CARDIAC4D_PYTHON to a Python that has torch.")
    return widget


def checkPhantomResult(runPanel: RunPanel, resultPanel: ResultPanel, *, withinPoints: float) -> None:
    """Waits for the run."""
    while runPanel.client.busy:
        slicer.app.processEvents()
        time.sleep(_TICK_S)
    assert resultPanel.result, runPanel.errorLabel.text
    table = resultPanel.result.table
    shown = {table.GetCellText(row, 0): table.GetCellText(row, 1) for row in range(table.GetNumberOfRows())}
    ef = float(shown[_EF_ROW].split()[0])
    assert abs(ef - PHANTOM_EF_PERCENT) < withinPoints, f"The EF is {ef}%, and the phantom's is {PHANTOM_EF_PERCENT}%."
