"""Choosing the input: a folder, a file, or a sequence that is already loaded."""

import os
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.scene.analysis import study_name
from cardiac4d.scene.images import images_from_node, write_images


class Source:
    """The choice at one moment, so that a job is not misnamed by what is chosen while it runs."""

    def __init__(self, choice: Path | slicer.vtkMRMLNode) -> None:
        self._choice = choice
        self.path = choice if isinstance(choice, Path) else None
        if isinstance(choice, Path):
            self.name, self.description = study_name(choice), str(choice)
        else:
            self.name = _("{sequence} heart").format(sequence=choice.GetName())
            self.description = _("the loaded sequence {name}").format(name=choice.GetName())

    def pathFor(self, jobFolder: Path) -> Path:
        """Where the worker can read it."""
        if isinstance(self._choice, Path):
            return self._choice
        path = jobFolder / "input.seq.nrrd"
        write_images(images_from_node(self._choice), path)
        return path


class SourceChooser(qt.QWidget):
    """Choosing a path clears the sequence and the other way round, so it is always plain which one will run.

    volumes: also offer single volumes.
    """

    changed = qt.Signal()

    def __init__(self, fileFilter: str, parent: qt.QWidget | None = None, *, volumes: bool = False) -> None:
        super().__init__(parent)
        self._fileFilter = fileFilter

        self.pathEdit = qt.QLineEdit()
        self.pathEdit.textChanged.connect(self._onPathChanged)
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

        pathRow = qt.QHBoxLayout()
        for widget in (self.pathEdit, self.folderButton, self.fileButton):
            pathRow.addWidget(widget)
        layout = qt.QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow(_("Study:"), pathRow)
        layout.addRow(_("Or loaded:"), self.sequenceBox)

    def source(self) -> Source | None:
        if text := pastedPath(self.pathEdit.text):
            return Source(Path(os.path.expanduser(text)).absolute())
        sequence = self.sequenceBox.currentNode()
        return Source(sequence) if sequence else None

    def _browseForFolder(self) -> None:
        if path := qt.QFileDialog.getExistingDirectory(self, _("Choose the study's folder"), self.pathEdit.text):
            self.pathEdit.text = path

    def _browseForFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self, _("Choose the study"), self.pathEdit.text, self._fileFilter):
            self.pathEdit.text = path

    def _onPathChanged(self, text: str) -> None:
        if text:
            self.sequenceBox.setCurrentNode(None)
        self.changed.emit()

    def _onSequenceChanged(self, sequence: slicer.vtkMRMLSequenceNode | None) -> None:
        if sequence:
            self.pathEdit.text = ""
        self.changed.emit()


def pastedPath(text: str) -> str:
    """Windows copies a path with quotes around it."""
    return text.strip().strip('"')
