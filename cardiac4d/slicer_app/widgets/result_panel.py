"""The result on show: which study it is, its warnings, playback, its corrections, and its report and files."""

import shutil
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.misc import calldata_type
from vtkmodules.vtkCommonCore import VTK_OBJECT, vtkObject

from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import Choices
from cardiac4d.results.layout import REPORT
from cardiac4d.scene.images import LOADED_EVENT
from cardiac4d.scene.result import ResultNodes, add_result, results_in
from cardiac4d.scene.views import LAYOUT, hide_results, show_result, shown_result, unclip_camera
from cardiac4d.slicer_app.displays.analysis import Analysis
from cardiac4d.slicer_app.widgets.controls import WARNING, button, group, plainLabel, row, setMessage
from cardiac4d.slicer_app.widgets.result_sections import ChoicesPanel, DisplayPanel, ExportPanel
from cardiac4d.slicer_app.widgets.window import makeRoom, showLayout
from cardiac4d.slicer_app.worker_client import temporaryFolder


class ResultPanel(qt.QWidget):
    """One result is on show at a time, or none. The others stay in the scene and in the list."""

    described = qt.Signal()

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.result: ResultNodes | None = None
        self._analyses: dict[ResultNodes, Analysis] = {}  # of this sitting only: a saved scene does not hold the files
        self._reportFolders: dict[ResultNodes, Path] = {}
        self._build()
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.EndImportEvent, self.followScene),
            scene.AddObserver(LOADED_EVENT, self.followScene),
            scene.AddObserver(scene.NodeRemovedEvent, self._onNodeRemoved),
        ]
        self.followScene()

    @property
    def analysis(self) -> Analysis | None:
        return self._analyses.get(self.result) if self.result else None

    def add(self, name: str, source: str, analysis: Analysis) -> None:
        with slicer.util.RenderBlocker():
            isFree = all(other.name != name for other in results_in(slicer.mrmlScene))
            result = self._show(name, source, analysis, sameName=isFree)
        result.browser.SetPlaybackActive(True)

    def replace(self, old: ResultNodes, analysis: Analysis) -> ResultNodes:
        with slicer.util.RenderBlocker():
            result = self._show(old.name, old.summary.source, analysis, sameName=True)
            if old.browser.GetScene():
                old.remove()
        return result

    def showResult(self, result: ResultNodes | None) -> None:
        """None puts every result away."""
        with slicer.util.RenderBlocker():
            if result:
                showLayout(LAYOUT)
                show_result(result)
                slicer.modules.sequences.setToolBarActiveBrowserNode(result.browser)
            else:
                hide_results(slicer.mrmlScene)
        self._describe(result)

    def choose(self, choices: Choices) -> None:
        """Measure the result on show anew. A `Refusal` leaves it as it was."""
        if result := self.result:
            analysis = self._analyses[result] = self._analyses[result].with_choices(choices)
            with slicer.util.RenderBlocker():
                result.update(analysis.measurements, analysis.edits)
            self._describe(result)

    def saveResults(self, parent: Path) -> None:
        if self.result is None:
            return
        name = _("{study} results").format(study=self.result.name)
        try:
            with slicer.util.WaitCursor():
                folder = self._analyses[self.result].save(parent, name)
        except (Refusal, OSError) as error:
            message = _("The results were not saved ({cause}); choose a folder that you may write to, with free space.")
            setMessage(self.filesLabel, message.format(cause=error))
        else:
            setMessage(self.filesLabel, _("Saved in {folder}").format(folder=folder))

    def removeResult(self) -> None:
        if result := self.result:
            with slicer.util.RenderBlocker():
                self.showResult(None)  # a plot view goes on drawing a chart that is removed while it is on show
                result.remove()

    def cleanup(self) -> None:
        self.displayPanel.setResult(None)
        self.exportPanel.cleanup()
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)
        for result in [*self._analyses]:
            self._forget(result)

    def _show(self, name: str, source: str, analysis: Analysis, sameName: bool = False) -> ResultNodes:
        study = slicer.mrmlScene, name, analysis.images, analysis.heart, analysis.measurements
        result = add_result(*study, source=source, device=analysis.device, edits=analysis.edits, same_name=sameName)
        self._analyses[result] = analysis
        self.showResult(result)
        return result

    def _build(self) -> None:
        self.resultBox = qt.QComboBox()
        self.resultBox.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.resultBox.connect("activated(int)", self._onChosen)
        self.removeButton = button(_("Remove"), _("Remove this result from the scene."), self._remove)
        self.sourceLabel, self.deviceLabel, self.filesLabel = plainLabel(), plainLabel(), plainLabel()
        self.warningsLabel, self.editsLabel = plainLabel(WARNING), plainLabel()

        self.playWidget = slicer.qMRMLSequenceBrowserPlayWidget()
        self.playWidget.RecordingControlsVisible = False
        self.seekWidget = slicer.qMRMLSequenceBrowserSeekWidget()
        self.edButton = button(_("End-diastole"), _("Stop at the frame where EDV is measured."), self._goToEd)
        self.esButton = button(_("End-systole"), _("Stop at the frame where ESV is measured."), self._goToEs)
        self.reportButton = button(_("Open report"), _("Open the report in the web browser."), self._openReport)
        self.saveButton = button(
            _("Save results..."), _("Keep the measurements, meshes, labels, report and scene."), self._askWhereToSave
        )

        self.displayPanel = DisplayPanel()
        self.choicesPanel = ChoicesPanel(self.choose, self._currentFrame)
        self.choicesSection = group(_("Change the frames, height or weight"), self.choicesPanel)
        self.exportPanel = ExportPanel()
        self.correctionRow = qt.QVBoxLayout()  # for the module to fill

        self.details = qt.QWidget()
        details = qt.QVBoxLayout(self.details)
        details.setContentsMargins(0, 0, 0, 0)
        for widget in (self.warningsLabel, self.sourceLabel, self.deviceLabel, self.playWidget, self.seekWidget):
            details.addWidget(widget)
        details.addLayout(row(self.edButton, self.esButton))
        details.addLayout(self.correctionRow)
        for widget in (self.displayPanel, self.choicesSection, self.editsLabel):
            details.addWidget(widget)
        details.addLayout(row(self.reportButton, self.saveButton))
        details.addWidget(self.filesLabel)
        details.addWidget(self.exportPanel)

        choice = row(qt.QLabel(_("Result:")), self.resultBox, self.removeButton)
        choice.setStretch(1, 1)
        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(choice)
        layout.addWidget(self.details)

    def _describe(self, result: ResultNodes | None) -> None:
        self.result = result
        results = results_in(slicer.mrmlScene)
        self.visible = bool(results)
        self.resultBox.clear()
        self.resultBox.addItem(_("None shown"), "")
        for other in results:
            self.resultBox.addItem(other.name, other.browser.GetID())
        self.resultBox.currentIndex = results.index(result) + 1 if result else 0

        self.details.visible = self.removeButton.enabled = result is not None
        for widget in (self.playWidget, self.seekWidget):
            widget.setMRMLSequenceBrowserNode(result and result.browser)
        analysis = self.analysis
        self.displayPanel.setResult(result)
        self.choicesPanel.setMeasurements(analysis.measurements if analysis else None)
        self.exportPanel.setAnalysis(result.name if result else "", analysis)
        self.described.emit()
        if result is None:
            return
        summary = result.summary
        setMessage(self.warningsLabel, "\n\n".join(f"{n}. {warning}" for n, warning in enumerate(summary.warnings, 1)))
        setMessage(self.editsLabel, "\n".join(summary.edits))
        setMessage(self.sourceLabel, summary.source and _("From {source}").format(source=summary.source))
        setMessage(self.deviceLabel, summary.device and _("Device: {device}").format(device=summary.device))
        hasFiles = analysis is not None
        self.reportButton.enabled = self.saveButton.enabled = self.choicesSection.visible = hasFiles
        noFiles = _("A scene does not hold the report and the results folder; run the study again to make them.")
        setMessage(self.filesLabel, None if hasFiles else noFiles)

    def followScene(self, *event: object) -> None:
        """An opened scene brings its own views, and its heart must not beat among those of earlier studies."""
        result = shown_result(slicer.mrmlScene)
        if result:
            hide_results(slicer.mrmlScene, but=result)
            unclip_camera(slicer.mrmlScene)
            qt.QTimer.singleShot(0, makeRoom)  # the views of an opened scene do not exist yet
        self._describe(result)

    @calldata_type(VTK_OBJECT)
    def _onNodeRemoved(self, scene: slicer.vtkMRMLScene, event: str, node: vtkObject) -> None:
        if node.IsA("vtkMRMLSequenceBrowserNode"):
            self._forget(ResultNodes(node))
            self._describe(None if self.result == ResultNodes(node) else self.result)

    def _forget(self, result: ResultNodes) -> None:
        self._analyses.pop(result, None)
        if folder := self._reportFolders.pop(result, None):
            shutil.rmtree(folder, ignore_errors=True)

    def _onChosen(self, index: int) -> None:
        browser = slicer.mrmlScene.GetNodeByID(self.resultBox.itemData(index))
        self.showResult(ResultNodes(browser) if browser else None)

    def _remove(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Remove this result? What is not saved is lost.")):
            self.removeResult()

    def _currentFrame(self) -> int:
        return self.result.browser.GetSelectedItemNumber() if self.result else 0

    def _goToEd(self) -> None:
        if self.result:
            self.result.stop_at(self.result.summary.ed_frame)

    def _goToEs(self) -> None:
        if self.result:
            self.result.stop_at(self.result.summary.es_frame)

    def _openReport(self) -> None:
        if self.result is None:
            return
        if self.result not in self._reportFolders or not self._reportFolders[self.result].exists():
            self._reportFolders[self.result] = temporaryFolder()
        path = self._reportFolders[self.result] / REPORT
        path.write_bytes(self._analyses[self.result].files[REPORT])
        if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path))):
            setMessage(self.filesLabel, _("No web browser opened; save the results, and open the report from there."))

    def _askWhereToSave(self) -> None:
        if parent := qt.QFileDialog.getExistingDirectory(self, _("Choose where to make the results folder")):
            self.saveResults(Path(parent))
