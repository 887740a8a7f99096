"""The result on show: which study it is, its warnings, playback, its corrections, and its report and files."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.misc import calldata_type
from vtkmodules.vtkCommonCore import VTK_OBJECT, vtkObject

from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import Choices
from cardiac4d.core.result import Result
from cardiac4d.scene.images import LOADED_EVENT
from cardiac4d.scene.result import ResultNodes, results_in
from cardiac4d.scene.views import RESULT_EVENT, hide_results, shown_result, unclip_camera
from cardiac4d.slicer_app.jobs import REPORT
from cardiac4d.slicer_app.logic import ResultLogic
from cardiac4d.slicer_app.widgets.controls import ERROR, WARNING, button, group, plainLabel, row, setMessage
from cardiac4d.slicer_app.widgets.result_sections import ChoicesPanel, DisplayPanel
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.widgets.window import makeRoom, showResult
from cardiac4d.slicer_app.worker_client import temporaryFolder


class ResultPanel(qt.QWidget):
    """One result is on show at a time, or none. The others stay in the scene and in the list."""

    described = qt.Signal()

    def __init__(self, logic: ResultLogic) -> None:
        super().__init__()
        self.nodes: ResultNodes | None = None
        self._build(logic)
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.EndImportEvent, self.followScene),
            scene.AddObserver(LOADED_EVENT, self.followScene),
            scene.AddObserver(RESULT_EVENT, lambda *event: self._describe(shown_result(scene))),
            scene.AddObserver(scene.NodeRemovedEvent, self._onNodeRemoved),
        ]
        self.followScene()

    def followScene(self, *event: object) -> None:
        """An opened scene brings its own views, and its heart must not beat among those of earlier studies."""
        if nodes := shown_result(slicer.mrmlScene):
            hide_results(slicer.mrmlScene, but=nodes)
            unclip_camera(slicer.mrmlScene)
            qt.QTimer.singleShot(0, makeRoom)  # the views of an opened scene do not exist yet
        self._describe(nodes)

    def choose(self, choices: Choices) -> None:
        if nodes := self.nodes:
            with slicer.util.RenderBlocker():
                nodes.choose(choices)
            self._describe(nodes)

    def removeResult(self) -> None:
        if nodes := self._listed(self.resultBox.currentIndex):
            with slicer.util.RenderBlocker():
                showResult(None)  # a plot view goes on drawing a chart that is removed while it is on show
                nodes.remove()

    def cleanup(self) -> None:
        self.displayPanel.setNodes(None)
        self.filesPanel.removeReports()
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)

    def _build(self, logic: ResultLogic) -> None:
        self.resultBox = qt.QComboBox()
        self.resultBox.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.resultBox.connect("activated(int)", self._onChosen)
        self.removeButton = button(_("Remove"), _("Remove this result from the scene."), self._remove)
        self.sourceLabel, self.deviceLabel, self.problemLabel = plainLabel(), plainLabel(), plainLabel(ERROR)
        self.warningsLabel, self.editsLabel = plainLabel(WARNING), plainLabel()

        self.playWidget = slicer.qMRMLSequenceBrowserPlayWidget()
        self.playWidget.RecordingControlsVisible = False
        self.seekWidget = slicer.qMRMLSequenceBrowserSeekWidget()
        self.edButton = button(
            _("End-diastole"), _("Stop at the frame where LV EDV is measured."), lambda: self._goTo("ed")
        )
        self.esButton = button(
            _("End-systole"), _("Stop at the frame where LV ESV is measured."), lambda: self._goTo("es")
        )

        self.displayPanel = DisplayPanel()
        self.choicesPanel = ChoicesPanel(self.choose, self._currentFrame)
        self.choicesSection = group(_("Change the frames, height or weight"), self.choicesPanel)
        self.filesPanel = FilesPanel(logic)
        self.correctionRow = qt.QVBoxLayout()  # for the module to fill

        self.details = qt.QWidget()
        details = qt.QVBoxLayout(self.details)
        details.setContentsMargins(0, 0, 0, 0)
        for widget in (self.warningsLabel, self.sourceLabel, self.deviceLabel, self.playWidget, self.seekWidget):
            details.addWidget(widget)
        details.addLayout(row(self.edButton, self.esButton))
        details.addLayout(self.correctionRow)
        for widget in (self.displayPanel, self.choicesSection, self.editsLabel, self.filesPanel):
            details.addWidget(widget)

        choice = row(qt.QLabel(_("Result:")), self.resultBox, self.removeButton)
        choice.setStretch(1, 1)
        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(choice)
        layout.addWidget(self.problemLabel)
        layout.addWidget(self.details)

    def _describe(self, nodes: ResultNodes | None) -> None:
        results = results_in(slicer.mrmlScene)
        self.visible, self.removeButton.enabled = bool(results), nodes is not None
        self.resultBox.clear()
        self.resultBox.addItem(_("None shown"), "")
        for other in results:
            self.resultBox.addItem(other.name, other.browser.GetID())
        self.resultBox.currentIndex = results.index(nodes) + 1 if nodes else 0
        try:
            result, problem = nodes.result if nodes else None, None
        except Refusal as refusal:
            nodes, result, problem = None, None, str(refusal)
        setMessage(self.problemLabel, problem)

        self.nodes, self.details.visible = nodes, nodes is not None
        for widget in (self.playWidget, self.seekWidget):
            widget.setMRMLSequenceBrowserNode(nodes and nodes.browser)
        self.displayPanel.setNodes(nodes)
        self.choicesPanel.setMeasurements(result.measurements if result else None)
        self.filesPanel.setResult(nodes.name if nodes else "", result)
        self.described.emit()
        if nodes and result:
            warnings, device = enumerate(result.warnings, 1), result.provenance.device
            setMessage(self.warningsLabel, "\n\n".join(f"{number}. {warning}" for number, warning in warnings))
            setMessage(self.editsLabel, "\n".join(result.all_edits))
            origin = [_("From {source}").format(source=nodes.source)] if nodes.source else []
            setMessage(self.sourceLabel, "\n".join([*origin, *result.notes]))
            setMessage(self.deviceLabel, device and _("Device: {device}").format(device=device))

    @calldata_type(VTK_OBJECT)
    def _onNodeRemoved(self, scene: slicer.vtkMRMLScene, event: str, node: vtkObject) -> None:
        if node.IsA("vtkMRMLSequenceBrowserNode"):
            self._describe(None if self.nodes == ResultNodes(node) else self.nodes)
            if not results_in(scene):
                self.filesPanel.removeReports()

    def _listed(self, index: int) -> ResultNodes | None:
        browser = slicer.mrmlScene.GetNodeByID(self.resultBox.itemData(index))
        return ResultNodes(browser) if browser else None

    def _onChosen(self, index: int) -> None:
        showResult(nodes := self._listed(index))
        self._describe(nodes)  # even if its chart, by which the scene tells which is on show, was deleted

    def _remove(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Remove this result? What is not saved is lost.")):
            self.removeResult()

    def _currentFrame(self) -> int:
        return self.nodes.browser.GetSelectedItemNumber() if self.nodes else 0

    def _goTo(self, phase: str) -> None:
        if self.nodes:
            self.nodes.stop_at(self.nodes.result.key_frames[phase])


class FilesPanel(qt.QWidget):
    """The report, the results folder and the exports. Each is of the result as it stood when it was asked for."""

    def __init__(self, logic: ResultLogic) -> None:
        super().__init__()
        self._logic, self._name = logic, ""
        self._result: Result | None = None
        self._reportFolders: list[Path] = []
        self.reportButton = button(_("Open report"), _("Open the report in the web browser."), self.openReport)
        self.saveButton = button(
            _("Save results..."), _("Keep the measurements, meshes, labels, report and scene."), self._askWhere
        )
        self.exportButton = button(
            _("Export..."), _("Save the results, with these files."), lambda: self._askWhere(self.exports)
        )
        self.boxes = {
            "dicom": qt.QCheckBox(_("DICOM segmentations and report")),
            "stl": qt.QCheckBox(_("STL surfaces at ED and ES")),
            "paraview": qt.QCheckBox(_("ParaView time series")),
            "tetrahedra": qt.QCheckBox(_("Tetrahedral mesh of the wall")),
            "simulation": qt.QCheckBox(_("Simulation mesh of both ventricles")),
            "video": qt.QCheckBox(_("Video of the beat")),
        }
        self.boxes["dicom"].toolTip = _("Only for a cine MRI that was read from DICOM files.")
        self.runPanel, self.savedLabel = RunPanel(logic.writer), plainLabel()
        self.runPanel.runButton.hide()
        self.section = group(_("Export"), *self.boxes.values(), self.exportButton)
        logic.writer.busyChanged.connect(self._updateEnabled)
        for box in self.boxes.values():
            box.toggled.connect(lambda checked: self._updateEnabled())

        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(self.reportButton, self.saveButton))
        for widget in (self.section, self.runPanel, self.savedLabel):
            layout.addWidget(widget)

    @property
    def exports(self) -> list[str]:
        return [key for key, box in self.boxes.items() if box.checked]

    def setResult(self, name: str, result: Result | None) -> None:
        if result is not self._result and not self._logic.writer.busy:
            self._logic.writer.cancel()  # the last job's outcome is not this result's
            setMessage(self.savedLabel, None)
        self._name, self._result = name, result
        dicom, hasFiles = self.boxes["dicom"], bool(result and result.images.sources)
        dicom.enabled, dicom.checked = hasFiles, dicom.checked and hasFiles
        self._updateEnabled()

    def save(self, parent: Path, exports: Collection[str] = ()) -> None:
        def tell(folder: Path) -> None:
            setMessage(self.savedLabel, _("Saved in {folder}").format(folder=folder))

        assert self._result
        setMessage(self.savedLabel, None)
        name = re.sub(r'[<>:"/\\|?*]', "_", self._name)  # a node's name may hold what no file's can
        self._logic.startSaving(self._result, parent / _("{study} results").format(study=name), exports, tell)

    def openReport(self) -> None:
        def show(page: bytes) -> None:
            self._reportFolders.append(folder := temporaryFolder())
            (folder / REPORT).write_bytes(page)
            if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(folder / REPORT))):
                raise Refusal(_("No web browser opened; save the results, and open the report from there."))

        assert self._result
        self._logic.startReport(self._result, show)

    def removeReports(self) -> None:
        while self._reportFolders:
            shutil.rmtree(self._reportFolders.pop(), ignore_errors=True)

    def _askWhere(self, exports: Collection[str] = ()) -> None:
        if parent := qt.QFileDialog.getExistingDirectory(self, _("Choose where to make the results folder")):
            self.save(Path(parent), exports)

    def _updateEnabled(self) -> None:
        ready = self._result is not None and not self._logic.writer.busy
        self.reportButton.enabled = self.saveButton.enabled = ready
        self.exportButton.enabled = ready and bool(self.exports)
