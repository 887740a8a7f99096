"""Run and Cancel, with the job's progress and the reason if it fails."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import qt
from slicer.i18n import tr as _

from cardiac4d.slicer_app.widgets.controls import ERROR, plainLabel, setMessage
from cardiac4d.slicer_app.worker_client import Job, WorkerClient

_PROGRESS_EVERY_S = 0.5  # Qt repaints the window for each new value, which takes time from the job


class RunPanel(qt.QWidget):
    """The owner connects `runButton` to whatever makes a job and calls `run` with it."""

    busyChanged = qt.Signal()

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.client = WorkerClient(self._onProgress, self._onEnded)
        self._shownAt = 0.0

        self.runButton = qt.QPushButton(_("Run"))
        self.runButton.minimumHeight = round(1.5 * self.runButton.sizeHint.height())
        self.progressBar = qt.QProgressBar()
        self.cancelButton = qt.QPushButton(_("Cancel"))
        self.cancelButton.clicked.connect(self.cancel)
        self.errorLabel = plainLabel(ERROR)

        layout = qt.QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.runButton, 0, 0, 1, 2)
        layout.addWidget(self.progressBar, 1, 0)
        layout.addWidget(self.cancelButton, 1, 1)
        layout.addWidget(self.errorLabel, 2, 0, 1, 2)
        self._showState(busy=False)

    def run(self, job: Job) -> None:
        self.progressBar.value = 0
        self._onProgress(0, _("Starting"))
        self._showState(busy=True)
        self.client.run(job)
        self.busyChanged.emit()

    def cancel(self) -> None:
        """Also clears the last job's error."""
        self.client.cancel()
        self._onEnded(None)

    def hideProgress(self) -> None:
        """For a job that goes on until the user ends it, with controls of its own."""
        self._showState(busy=False)

    def _onProgress(self, fraction: float, step: str) -> None:
        isDue = step != self.progressBar.format or time.monotonic() > self._shownAt + _PROGRESS_EVERY_S
        if isDue and (percent := round(100 * fraction)) >= self.progressBar.value:
            self.progressBar.format, self.progressBar.value = step, percent
            self._shownAt = time.monotonic()

    def _onEnded(self, error: str | None) -> None:
        self._showState(busy=False, error=error)
        self.busyChanged.emit()

    def _showState(self, *, busy: bool, error: str | None = None) -> None:
        self.progressBar.visible = self.cancelButton.visible = busy
        setMessage(self.errorLabel, error)


class JobChain:
    def __init__(self, runPanel: RunPanel) -> None:
        self._runPanel = runPanel
        self._then: Callable[[], object] | None = None
        runPanel.busyChanged.connect(self._goOn)

    def run(self, job: Job, then: Callable[[], object] | None = None) -> None:
        """then: is called once the worker is free again, unless the job failed or was cancelled."""

        def collect(folder: Path) -> None:
            job.collect(folder)
            self._then = then

        self._runPanel.run(replace(job, collect=collect))

    def _goOn(self) -> None:
        if self._then and not self._runPanel.client.busy:
            then, self._then = self._then, None
            then()
