"""Where the annotation is saved, and the alarm when it is not."""

import json
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal
from cardiac4d.slicer_app.annotation.study import EchoStudy
from cardiac4d.slicer_app.logic import FOLDERS_SETTING, chosenFolders
from cardiac4d.slicer_app.widgets.controls import ERROR, button, plainLabel, row, setMessage


class FolderPanel(qt.QWidget):
    """alarm: for the owner to place where it needs no scrolling."""

    moved = qt.Signal()

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self._study: EchoStudy | None = None
        self._guarding = False
        self.folderLabel, self.errorLabel = plainLabel(), plainLabel(ERROR)
        self.retryButton = qt.QPushButton(_("Try again"))
        self.retryButton.clicked.connect(lambda: self._retry())

        def elsewhereButton() -> qt.QPushButton:
            return button(_("Save in..."), _("Go on with a copy in another folder."), self._askWhere)

        self.alarm = qt.QWidget()
        alarm, layout = qt.QVBoxLayout(self.alarm), qt.QHBoxLayout(self)
        alarm.addWidget(self.errorLabel)
        alarm.addLayout(row(self.retryButton, elsewhereButton()))
        layout.addWidget(self.folderLabel, 1)
        layout.addWidget(elsewhereButton())
        for box in (alarm, layout):
            box.setContentsMargins(0, 0, 0, 0)
        self.showStudy(None)

    def showStudy(self, study: EchoStudy | None) -> None:
        self._study, self.visible = study, study is not None
        error = study.save_error if study else None
        if bool(error) != self._guarding:
            window, self._guarding = slicer.util.mainWindow(), bool(error)
            (window.installEventFilter if error else window.removeEventFilter)(self)
        alarm = _(
            "Your latest changes are not saved ({cause}). They are safe while Slicer stays open: make room on the "
            "disk and try again, or save in another folder."
        )
        setMessage(self.errorLabel, alarm.format(cause=error.strerror) if error else None)
        self.alarm.visible = self.retryButton.visible = bool(error)
        if study:
            text = _("Saved as you draw, in {folder}") if study.editor and not error else _("To be saved in {folder}")
            setMessage(self.folderLabel, text.format(folder=study.folder))

    def saveIn(self, parent: Path) -> None:
        assert self._study
        try:
            with slicer.util.WaitCursor():
                self._study.save_in(parent)
        except Refusal as refusal:
            setMessage(self.errorLabel, str(refusal))
            self.alarm.show()
        else:
            qt.QSettings().setValue(FOLDERS_SETTING, json.dumps([*dict.fromkeys([str(parent), *chosenFolders()])]))
            self.moved.emit()

    def eventFilter(self, window: qt.QObject, event: qt.QEvent) -> bool:
        """Of the main window, only while there are changes that closing it would lose."""
        question = _("FetalRadial has changes that could not be saved. Close Slicer and lose them?")
        if event.type() == qt.QEvent.Close and not slicer.util.confirmOkCancelDisplay(question):
            event.ignore()
            return True
        return False

    def _retry(self) -> None:
        if self._study and self._study.editor:
            self._study.editor.annotation.save()
        self.showStudy(self._study)

    def _askWhere(self) -> None:
        if parent := qt.QFileDialog.getExistingDirectory(self, _("Choose where to make the case's folder")):
            self.saveIn(Path(parent))
