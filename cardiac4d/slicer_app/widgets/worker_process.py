"""One worker process, seen from the application."""

import shutil
from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.slicer_app import worker

GRACE_MS = 3000  # for the worker to end by itself once its input is closed
KEPT_ERROR_BYTES = 2000


class WorkerProcess:
    """Calls `onReply` with each of the worker's messages, and `onLost` with a sentence if it ends unasked.

    interpreter: the path of a Python, or empty for Slicer's own.
    """

    def __init__(
        self, interpreter: str, onReply: Callable[[worker.Message], None], onLost: Callable[[str], None]
    ) -> None:
        self.interpreter = interpreter
        self.ended = False
        self._onReply, self._onLost = onReply, onLost
        self._listening = True
        self._folder: Path | None = None
        self._errors = b""

        self._process = qt.QProcess()
        # With `-m`, the worker imports the package from its working folder: this very one, whatever is installed.
        self._process.setWorkingDirectory(str(Path(worker.__file__).parents[2]))
        if interpreter:  # Slicer's PYTHONHOME and library paths would break any other Python
            self._process.setProcessEnvironment(slicer.app.startupEnvironment())
        self._process.connect("readyReadStandardOutput()", self._readReplies)
        self._process.connect("readyReadStandardError()", self._readErrors)
        self._process.connect("errorOccurred(QProcess::ProcessError)", self._onError)
        self._process.connect("finished(int,QProcess::ExitStatus)", self._onFinished)
        self._deadline = qt.QTimer()
        self._deadline.setSingleShot(True)
        self._deadline.timeout.connect(self._kill)

    def send(self, job: str, folder: Path, arguments: worker.Message) -> None:
        """Start the process if need be. The folder is deleted, at the latest, when the process ends."""
        self._folder = folder
        self._request(worker.encode_request(job, folder, arguments))

    def expect(self, job: str) -> None:
        self._request(worker.encode_expectation(job))

    def note(self, note: worker.Message) -> None:
        self._write(worker.encode_note(note))

    def stop(self) -> None:
        """Return at once. Nothing more is heard from this process."""
        self._listening = False
        if not self.ended:
            self._process.closeWriteChannel()
            self._deadline.start(GRACE_MS)

    def wait(self) -> None:
        """Block until a stopped process has ended."""
        if not self.ended and not self._process.waitForFinished(GRACE_MS):
            self._kill()
            self._process.waitForFinished(GRACE_MS)

    def _request(self, line: bytes) -> None:
        if self._process.state() == qt.QProcess.NotRunning:
            program = self.interpreter or shutil.which("PythonSlicer") or "PythonSlicer"
            self._process.start(program, ["-m", worker.__name__])
        self._write(line)

    def _write(self, line: bytes) -> None:
        if not self.ended:
            self._process.write(qt.QByteArray(line))

    def _kill(self) -> None:
        self._process.kill()

    def _readReplies(self) -> None:
        while self._listening and self._process.canReadLine():
            if reply := worker.decode_reply(self._process.readLine().data()):
                self._onReply(reply)

    def _readErrors(self) -> None:
        # Never logged: a library's warnings may quote a header or a file's name.
        self._errors = (self._errors + self._process.readAllStandardError().data())[-KEPT_ERROR_BYTES:]

    def _onError(self, error: int) -> None:
        if error == qt.QProcess.FailedToStart:
            message = _("The Python at {path} could not be started; choose another under Advanced.")
            self._end(message.format(path=self._process.program()))

    def _onFinished(self, code: int, status: int) -> None:
        message = _(
            "The analysis stopped unexpectedly, perhaps for lack of memory; close other programs and run it again. "
            "If it stops every time, check the Python under Advanced."
        )
        if lastLine := self._errors.decode(errors="replace").strip().rpartition("\n")[2]:
            message += " " + _("Its last output: {line}").format(line=lastLine)
        self._end(message)

    def _end(self, message: str) -> None:
        self.ended = True
        self._deadline.stop()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        if self._listening:
            self._listening = False
            self._onLost(message)
