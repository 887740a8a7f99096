"""Saving the result on show, with further files for other programs."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal
from cardiac4d.slicer_app.displays.analysis import Analysis
from cardiac4d.slicer_app.displays.exporting import hand_over, with_exports
from cardiac4d.slicer_app.widgets.buttons import group
from cardiac4d.slicer_app.widgets.labels import plainLabel, setMessage
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.widgets.worker_client import Job
from cardiac4d.slicer_app.worker import Message


class ExportPanel(qt.QWidget):
    """An export is of the result as it stood when it began. It has a worker of its own, so other work can go on."""

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self._name = ""
        self._analysis: Analysis | None = None
        self.boxes = {
            "dicom": qt.QCheckBox(_("DICOM segmentations and report")),
            "stl": qt.QCheckBox(_("STL surfaces at ED and ES")),
            "paraview": qt.QCheckBox(_("ParaView time series")),
            "tetrahedra": qt.QCheckBox(_("Tetrahedral mesh of the wall")),
            "video": qt.QCheckBox(_("Video of the beat")),
        }
        self.runPanel = RunPanel()
        self.runPanel.runButton.text = _("Export...")
        self.runPanel.runButton.toolTip = _("Save the results, with these files, as a new folder.")
        self.runPanel.runButton.minimumHeight = 0
        self.runPanel.runButton.clicked.connect(lambda: self._askWhere())
        self.runPanel.busyChanged.connect(self._updateEnabled)
        self.savedLabel = plainLabel()

        for box in self.boxes.values():
            box.toggled.connect(lambda checked: self._updateEnabled())
        self.section = group(_("Export"), *self.boxes.values(), self.runPanel, self.savedLabel)
        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.section)
        self.setAnalysis("", None)

    def setAnalysis(self, name: str, analysis: Analysis | None) -> None:
        if analysis is not self._analysis and not self.runPanel.client.busy:
            self.runPanel.cancel()  # the last export's outcome is not this result's
            setMessage(self.savedLabel, None)
        self._name, self._analysis = name, analysis
        dicom = self.boxes["dicom"]
        dicom.enabled = bool(analysis and analysis.images.sources)
        dicom.checked = dicom.checked and bool(analysis and analysis.images.sources)
        dicom.toolTip = _("Only for a cine MRI that was read from DICOM files.")
        self._updateEnabled()

    def export(self, parent: Path) -> None:
        analysis, name = self._analysis, _("{study} results").format(study=self._name)
        if analysis is None:
            return

        def prepare(folder: Path) -> Message:
            hand_over(analysis, folder)
            return {"exports": [key for key, box in self.boxes.items() if box.checked]}

        def collect(folder: Path) -> None:
            try:
                saved = with_exports(analysis, folder).save(parent, name)
            except OSError as error:
                message = _("Nothing was exported ({cause}); choose a folder that you may write to, with free space.")
                raise Refusal(message.format(cause=error)) from error
            setMessage(self.savedLabel, _("Saved in {folder}").format(folder=saved))

        setMessage(self.savedLabel, None)
        self.runPanel.run(Job("export", prepare, collect))

    def cleanup(self) -> None:
        self.runPanel.client.close()

    def _askWhere(self) -> None:
        if parent := qt.QFileDialog.getExistingDirectory(self, _("Choose where to make the results folder")):
            self.export(Path(parent))

    def _updateEnabled(self) -> None:
        chosen = any(box.checked for box in self.boxes.values())
        self.runPanel.runButton.enabled = bool(self._analysis) and chosen and not self.runPanel.client.busy
