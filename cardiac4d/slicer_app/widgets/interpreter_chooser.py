"""The setting that says which Python runs the engine."""

import qt
from slicer.i18n import tr as _

from cardiac4d.slicer_app.widgets.source_chooser import pastedPath
from cardiac4d.slicer_app.widgets.worker_client import INTERPRETER_SETTING


class InterpreterChooser(qt.QWidget):
    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.pathEdit = qt.QLineEdit(qt.QSettings().value(INTERPRETER_SETTING, ""))
        self.pathEdit.placeholderText = _("Slicer's own")
        self.pathEdit.toolTip = _("The python program of an environment that has torch. Leave empty for Slicer's own.")
        self.pathEdit.clearButtonEnabled = True
        self.pathEdit.textChanged.connect(self._store)
        self.browseButton = qt.QPushButton(_("File..."))
        self.browseButton.clicked.connect(self._browse)

        layout = qt.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (qt.QLabel(_("Python:")), self.pathEdit, self.browseButton):
            layout.addWidget(widget)

    def _store(self, text: str) -> None:
        qt.QSettings().setValue(INTERPRETER_SETTING, pastedPath(text))

    def _browse(self) -> None:
        # An environment's python is often a link, whose target knows nothing of the environment's packages.
        options = qt.QFileDialog.DontResolveSymlinks
        if path := qt.QFileDialog.getOpenFileName(self, _("Choose a Python"), self.pathEdit.text, "", "", options):
            self.pathEdit.text = path
