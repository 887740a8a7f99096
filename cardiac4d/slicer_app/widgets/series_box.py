"""The choice among an exam's cine stacks."""

import json
from pathlib import Path

import qt
from slicer.i18n import tr as _

from cardiac4d.slicer_app.jobs.list_series import CANDIDATES
from cardiac4d.slicer_app.widgets.worker_client import Job, WorkerClient


class SeriesBox(qt.QComboBox):
    """It is empty unless there is a choice. The headers are read by a worker, since an exam has thousands."""

    listed = qt.Signal()

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.toolTip = _("The exam has several cine stacks. Only a short-axis stack gives true volumes.")
        self.exam: Path | None = None
        # Whatever is wrong with the exam is said when it is run.
        self.client = WorkerClient(lambda *progress: None, lambda message: qt.QTimer.singleShot(0, self._rest))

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
