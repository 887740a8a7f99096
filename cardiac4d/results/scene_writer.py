"""scene.mrb, written by a second process unless many are to be.

Slicer's libraries are slow to load and hold the interpreter's lock while they save. In a process of their own they
load while torch does, and save while the other files are written.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cardiac4d.core.result import Result

_NO_SLICER = "it needs slicer-core, which Cardiac4D's extra `all` installs ({})"


class SceneWriter:
    """Writes in this process, which suits one that writes many scenes."""

    def write(self, path: Path, result: "Result") -> str | None:
        """As `write_bundle`. The measurements stand without the scene, so a failure is returned as a warning."""
        if cause := self._attempt(path.resolve(), result):
            path.unlink(missing_ok=True)
            return f"{path.name} was not written: {cause.rstrip('.')}."
        return None

    def _attempt(self, *job: Any) -> str | None:
        try:
            from cardiac4d.scene.bundle import write_bundle
        except ImportError as error:
            return _NO_SLICER.format(error)
        try:
            write_bundle(*job)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None


@dataclass(frozen=True)
class _OneSceneWriter(SceneWriter):
    process: subprocess.Popen

    def _attempt(self, *job: Any) -> str | None:
        assert self.process.stdin
        # Not through `communicate`, which waits for the interpreter's lock after every 4 KiB.
        with suppress(OSError):  # the process has ended, and has said why
            pickle.dump(job, self.process.stdin, pickle.HIGHEST_PROTOCOL)
        _, errors = self.process.communicate()
        if self.process.returncode == 0:
            return None
        return errors.decode(errors="replace").strip().rpartition("\n")[2] or f"status {self.process.returncode}"


def scene_writer(scene: bool | SceneWriter = True) -> AbstractContextManager[SceneWriter | None]:
    """scene: whether one is wanted, or the writer to use."""
    return scene_process() if scene is True else nullcontext(scene or None)


@contextmanager
def scene_process() -> Iterator[SceneWriter]:
    """A writer of one scene, which starts to load at once."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[2],  # so that it imports this same package
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            yield _OneSceneWriter(process)
        finally:
            process.kill()


def _serve() -> None:
    gc.disable()  # it lives for one scene
    try:
        from cardiac4d.scene.bundle import write_bundle
    except ImportError as error:
        sys.exit(_NO_SLICER.format(error))
    write_bundle(*pickle.load(sys.stdin.buffer))
    os._exit(0)  # the parent is waiting, and unloading Slicer's libraries is slow


if __name__ == "__main__":
    _serve()
