"""Choosing the input: a folder, a file, one of an exam's stacks, or a sequence that is already loaded."""

import json
import os
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.io.volumes import SUFFIXES, has_suffix
from cardiac4d.scene.images import LOADED_EVENT
from cardiac4d.scene.result import results_in
from cardiac4d.scene.views import RESULT_EVENT, SLICE_VIEWS, shown_result
from cardiac4d.slicer_app.jobs import CANDIDATES
from cardiac4d.slicer_app.logic import ChosenInput
from cardiac4d.slicer_app.worker_client import Job, WorkerClient


class SeriesBox(qt.QComboBox):
    """It is empty unless there is a choice. The headers are read by a worker, since an exam has thousands."""

    listed = qt.Signal()

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.toolTip = _("The exam has several cine stacks. Only a short-axis stack gives true volumes.")
        self.exam: Path | None = None
        # Whatever is wrong with the exam is said when it is run.
        self.client = WorkerClient()
        self.client.busyChanged.connect(lambda: qt.QTimer.singleShot(0, self._rest))

    def choice(self) -> str | None:
        return self.itemData(self.currentIndex) or None

    def listExam(self, exam: Path | None) -> None:
        if exam == self.exam:
            return
        self.exam = exam
        self.client.cancel()
        self.clear()
        self.listed.emit()
        if exam:
            self.client.run(Job("list_series", lambda folder: {"source": str(exam)}, self._collect))

    def _collect(self, folder: Path) -> None:
        labels = json.loads((folder / CANDIDATES).read_bytes())
        if len(labels) > 1:
            self.addItem(_("Automatic: the likeliest of {count} stacks").format(count=len(labels)), "")
            for choice, label in labels.items():
                self.addItem(label, choice)
            self.listed.emit()

    def _rest(self) -> None:
        if not self.client.busy:
            self.client.close()


class SourceChooser(qt.QWidget):
    """Choosing a path clears the sequence and the other way round, so it is always plain which one will run.

    volumes: also offer single volumes. Without it the input is a cine, whose exam may offer a choice of series.
    """

    changed = qt.Signal()
    chosen = qt.Signal()  # after `changed`, if there is something to run

    def __init__(self, fileFilter: str, parent: qt.QWidget | None = None, *, volumes: bool = False) -> None:
        super().__init__(parent)
        self._fileFilter, self._listsSeries = fileFilter, not volumes

        self.pathEdit = qt.QLineEdit()
        self.pathEdit.textChanged.connect(self._onPathChanged)
        self.pathEdit.editingFinished.connect(self._listSeries)
        self.folderButton = qt.QPushButton(_("Folder..."))
        self.folderButton.clicked.connect(self._browseForFolder)
        self.fileButton = qt.QPushButton(_("File..."))
        self.fileButton.clicked.connect(self._browseForFile)

        self.sequenceBox = slicer.qMRMLNodeComboBox()
        self.sequenceBox.nodeTypes = ["vtkMRMLSequenceNode", *["vtkMRMLScalarVolumeNode"] * volumes]
        self.sequenceBox.showChildNodeTypes = False
        self.sequenceBox.addAttribute("vtkMRMLSequenceNode", "DataNodeClassName", "vtkMRMLScalarVolumeNode")
        self.sequenceBox.noneEnabled = True
        self.sequenceBox.addEnabled = self.sequenceBox.removeEnabled = False
        self.sequenceBox.setMRMLScene(slicer.mrmlScene)
        self.sequenceBox.connect("currentNodeChanged(vtkMRMLNode*)", self._onSequenceChanged)

        self.seriesBox, self._seriesLabel = SeriesBox(), qt.QLabel(_("Series:"))
        self.seriesBox.listed.connect(self._showSeries)

        pathRow = qt.QHBoxLayout()
        for widget in (self.pathEdit, self.folderButton, self.fileButton):
            pathRow.addWidget(widget)
        layout = qt.QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow(_("Study:"), pathRow)
        layout.addRow(self._seriesLabel, self.seriesBox)
        layout.addRow(_("Or loaded:"), self.sequenceBox)
        self._showSeries()
        self._hideViewsOfResults()
        scene = slicer.mrmlScene
        self._observers = [scene.AddObserver(LOADED_EVENT, self._chooseWhatIsShown)]
        self._observers += [
            scene.AddObserver(event, self._hideViewsOfResults) for event in (RESULT_EVENT, scene.EndBatchProcessEvent)
        ]

    def source(self) -> ChosenInput | None:
        if path := self._path():
            return ChosenInput(path, self.seriesBox.choice())
        sequence = self.sequenceBox.currentNode()
        return ChosenInput(sequence) if sequence else None

    def cleanup(self) -> None:
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)
        self.seriesBox.client.close()

    def showEvent(self, event: qt.QShowEvent) -> None:
        if self.source() is None and not shown_result(slicer.mrmlScene):
            self._chooseWhatIsShown()

    def _chooseWhatIsShown(self, *event: object) -> None:
        """Whoever has just loaded a study means to run that one, and not the one before."""
        layers = slicer.mrmlScene.GetSingletonNode(SLICE_VIEWS[0], "vtkMRMLSliceCompositeNode")
        if volume := layers and layers.GetNodeReference("backgroundVolume"):
            browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(volume)
            self.pathEdit.text = ""
            self.sequenceBox.setCurrentNode(browser.GetSequenceNode(volume) if browser else volume)

    def _hideViewsOfResults(self, *event: object) -> None:
        views = [view for nodes in results_in(slicer.mrmlScene) for view in nodes.further_views]
        self.sequenceBox.sortFilterProxyModel().hiddenNodeIDs = [view.GetID() for view in views]

    def _path(self) -> Path | None:
        text = pastedPath(self.pathEdit.text)
        return Path(os.path.expanduser(text)).absolute() if text else None

    def _listSeries(self) -> None:
        path = self._path()
        couldBeExam = self._listsSeries and path and os.path.exists(path) and not has_suffix(path, SUFFIXES)
        self.seriesBox.listExam(path if couldBeExam else None)

    def _showSeries(self) -> None:
        self.seriesBox.visible = self._seriesLabel.visible = self.seriesBox.count > 0

    def _browseForFolder(self) -> None:
        if path := qt.QFileDialog.getExistingDirectory(self, _("Choose the study's folder"), self.pathEdit.text):
            self.pathEdit.text = path

    def _browseForFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self, _("Choose the study"), self.pathEdit.text, self._fileFilter):
            self.pathEdit.text = path

    def _onPathChanged(self, text: str) -> None:
        if text:
            self.sequenceBox.setCurrentNode(None)
        if self.pathEdit.modified:  # being typed, and each folder on the way would be searched whole
            self.seriesBox.listExam(None)
        else:
            self._listSeries()
        self._tell()

    def _onSequenceChanged(self, sequence: slicer.vtkMRMLSequenceNode | None) -> None:
        if sequence:
            self.pathEdit.text = ""
        self._tell()

    def _tell(self) -> None:
        self.changed.emit()
        if self.source():
            self.chosen.emit()


def pastedPath(text: str) -> str:
    """Windows copies a path with quotes around it."""
    return text.strip().strip('"')
