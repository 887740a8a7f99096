"""Jobs that each begin when the one before has gone well."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.widgets.worker_client import Job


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
