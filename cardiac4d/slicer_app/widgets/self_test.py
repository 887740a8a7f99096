"""What the modules' self-tests share."""

import os
from unittest import SkipTest

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from cardiac4d.slicer_app.jobs import BASE, NETWORKS, PHANTOM_EF_PERCENT, lacking
from cardiac4d.slicer_app.logic import ResultLogic
from cardiac4d.slicer_app.widgets.loading import Sample, moduleWidget
from cardiac4d.slicer_app.worker_client import INTERPRETER_SETTING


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


def checkPhantomResult(logic: ResultLogic, *, withinPoints: float) -> None:
    """Waits for the run."""
    logic.client.wait()
    ef = logic.latest.result.numbers["lv.ef_percent"]
    assert abs(ef - PHANTOM_EF_PERCENT) < withinPoints, f"The EF is {ef}%, and the phantom's is {PHANTOM_EF_PERCENT}%."
