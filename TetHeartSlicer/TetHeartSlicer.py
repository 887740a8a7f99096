"""The Slicer module: a short-axis cine MRI to a beating heart, its volume curves and its ejection fractions."""

import sys
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.parameterNodeWrapper import parameterNodeWrapper
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)
from slicer.util import VTKObservationMixin

# The packaged extension has the engine beside this file; a checkout has it one folder up.
if (Path(__file__).resolve().parents[1] / "cardiac4d").is_dir():
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cardiac4d.scene.views import register_layout
from cardiac4d.slicer_app.displays.analysis import Analysis
from cardiac4d.slicer_app.widgets.controls import acknowledgement, section
from cardiac4d.slicer_app.widgets.correction_panel import CorrectionPanel
from cardiac4d.slicer_app.widgets.live_panel import LivePanel
from cardiac4d.slicer_app.widgets.loading import Sample
from cardiac4d.slicer_app.widgets.result_panel import ResultPanel
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.widgets.settings import InterpreterChooser
from cardiac4d.slicer_app.widgets.source_chooser import SourceChooser
from cardiac4d.slicer_app.widgets.window import HeightKeeper
from cardiac4d.slicer_app.worker_client import Job

PHANTOM = Sample("cmr", "Cine MRI phantom", "TetHeartSlicer")


class TetHeartSlicer(ScriptedLoadableModule):
    def __init__(self, parent: slicer.qSlicerScriptedLoadableModule) -> None:
        super().__init__(parent)
        parent.title = _("TetHeart")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        parent.contributors = [_("The Cardiac4D contributors")]
        parent.helpText = _(
            "<p>Turns a short-axis cine MRI into beating meshes of the left ventricle, its wall and the right "
            "ventricle, with their volume curves and ejection fractions. Choose the study and press Run. Check the "
            "outlines at end-diastole and end-systole before you use the numbers.</p>"
            "<p>Under Live, the same heart follows a scanner's real-time slices. Demo shows this with no data.</p>"
            "<p>To try it, choose its phantom in File &gt; Download Sample Data.</p>"
            "<p>The images stay on this computer. For research use, not a medical device.</p>"
        )
        parent.acknowledgementText = acknowledgement()
        slicer.app.connect("startupCompleted()", PHANTOM.register)
        slicer.app.connect("startupCompleted()", lambda: register_layout(slicer.mrmlScene))


@parameterNodeWrapper
class TetHeartSlicerChoices:
    path: str = ""
    sequence: slicer.vtkMRMLSequenceNode


class TetHeartSlicerLogic(ScriptedLoadableModuleLogic):
    def choices(self) -> TetHeartSlicerChoices:
        return TetHeartSlicerChoices(self.getParameterNode())  # type: ignore[call-arg]


class TetHeartSlicerWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    def __init__(self, parent: qt.QWidget | None = None) -> None:
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        super().setup()
        scene = slicer.mrmlScene
        register_layout(scene)  # a module that is added after start-up has missed that signal

        self.chooser = SourceChooser(_("Cine MRI (*.nii *.nii.gz *.nrrd *.zip *.dcm);;All files (*)"))
        self.chooser.pathEdit.placeholderText = _("A short-axis cine MRI")
        self.chooser.pathEdit.toolTip = _("A DICOM folder, zip or file, an ACDC folder, a 4D NIfTI or a .seq.nrrd.")
        self.chooser.changed.connect(self._updateEnabled)
        self.chooser.changed.connect(self._storeChoices)
        self.runPanel = RunPanel()
        self.runPanel.runButton.clicked.connect(self.run)
        self.runPanel.busyChanged.connect(self._updateEnabled)
        self.chooser.chosen.connect(lambda: self.runPanel.client.expect("cmr"))
        self.resultPanel = ResultPanel()
        self.correctionPanel = CorrectionPanel(self.resultPanel, self.runPanel)
        self.livePanel = LivePanel(self.runPanel)
        self.livePanel.prepareButton.clicked.connect(lambda: self.livePanel.prepare(self.chooser.source()))
        self.livePanel.preparing.connect(lambda: self.resultPanel.showResult(None))
        self.liveSection = section(_("Live"), self.livePanel)
        self.interpreterChooser = InterpreterChooser()
        advanced = section(_("Advanced"), self.interpreterChooser)

        for widget in (self.chooser, self.runPanel, self.resultPanel, self.correctionPanel, self.liveSection, advanced):
            self.layout.addWidget(widget)
        self.layout.addWidget(qt.QLabel(_("For research use, not a medical device.")))
        self.layout.addStretch(1)
        self._heightKeeper = HeightKeeper(self.parent)

        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._restoreChoices)  # after closing and after opening
        self._restoreChoices()

    def enter(self) -> None:
        self.resultPanel.followScene()  # another module may have put a different result on show

    def cleanup(self) -> None:
        self.removeObservers()
        self.livePanel.cleanup()
        self.runPanel.client.close()
        self.chooser.cleanup()
        self.correctionPanel.cleanup()
        self.resultPanel.cleanup()

    def choose(self, sequence: slicer.vtkMRMLSequenceNode) -> None:
        self.chooser.sequenceBox.setCurrentNode(sequence)

    def run(self) -> None:
        source = self.chooser.source()
        if source is None:
            return
        # Whatever becomes of this run, the last study's numbers must not stand where this one's are expected.
        self.resultPanel.showResult(None)
        self.runPanel.run(
            Job(
                "cmr",
                prepare=lambda folder: {"source": str(source.pathFor(folder)), "series": source.series},
                collect=lambda folder: self.resultPanel.add(source.name, source.description, Analysis.from_job(folder)),
            )
        )

    def _updateEnabled(self) -> None:
        idle = not self.runPanel.client.busy
        self.chooser.enabled = self.resultPanel.enabled = idle
        self.runPanel.runButton.enabled = self.livePanel.prepareButton.enabled = idle and bool(self.chooser.source())

    def _onSceneClosing(self, *event: object) -> None:
        self.runPanel.cancel()

    # Not `connectGui`: each choice clears the other, and its write-back would undo the one that was just made.
    def _storeChoices(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            choices = TetHeartSlicerLogic().choices()
            choices.path, choices.sequence = self.chooser.pathEdit.text, self.chooser.sequenceBox.currentNode()

    def _restoreChoices(self, *event: object) -> None:
        choices = TetHeartSlicerLogic().choices()
        path, sequence = choices.path, choices.sequence
        self.chooser.pathEdit.text = path
        self.chooser.sequenceBox.setCurrentNode(sequence)
        self._updateEnabled()


class TetHeartSlicerTest(ScriptedLoadableModuleTest):
    def test_run_measures_the_phantom(self) -> None:
        from cardiac4d.slicer_app.widgets.self_test import checkPhantomResult, openWithPhantom

        widget = openWithPhantom(PHANTOM)
        widget.runPanel.runButton.click()
        checkPhantomResult(widget.runPanel, widget.resultPanel, withinPoints=5)
