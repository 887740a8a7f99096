"""scene.mrb and the report's plots: the two parts of a results folder whose libraries are slow to load.

Slicer's libraries and matplotlib also hold the interpreter's lock while they work. So for a single result each has a
process of its own, which loads while torch does, and works while the other files are written.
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
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cardiac4d.core.measurements import Measurements
    from cardiac4d.core.result import Result

_SCENE, _PLOTS = "cardiac4d.scene.bundle:write_bundle", "cardiac4d.results.report.plots:report_plots"


class SceneWriter:
    """Writes the scene and draws the plots in this process, which suits one that writes many results."""

    def write(self, path: Path, result: "Result") -> str | None:
        """As `write_bundle`. The measurements stand without the scene, so a failure is returned as a warning."""
        try:
            self._call(_SCENE, path.resolve(), result)
        except Exception as error:
            path.unlink(missing_ok=True)
            cause = f"{type(error).__name__}: {error}".rstrip(".")
            if isinstance(error, ImportError):
                cause = f"it needs slicer-core, which Cardiac4D's extra `all` installs where it has a wheel ({error})"
            return f"{path.name} was not written: {cause}."
        return None

    def plots(self, measurements: "Measurements") -> dict[str, str]:
        return self._call(_PLOTS, measurements)

    def _call(self, function: str, *arguments: Any) -> Any:
        return resolve_name(function)(*arguments)


@dataclass(frozen=True)
class _OneResultWriter(SceneWriter):
    processes: dict[str, subprocess.Popen]

    def _call(self, function: str, *arguments: Any) -> Any:
        process = self.processes[function]
        assert process.stdin
        # Not through `communicate`, which waits for the interpreter's lock after every 4 KiB.
        with suppress(OSError):  # the process has ended, and has said why
            pickle.dump(arguments, process.stdin, pickle.HIGHEST_PROTOCOL)
        reply, _ = process.communicate()
        if process.returncode:
            raise ChildProcessError(f"a helper process ended with status {process.returncode}")
        if isinstance(outcome := pickle.loads(reply), Exception):
            raise outcome
        return outcome


def scene_writer(scene: bool | SceneWriter = True) -> AbstractContextManager[SceneWriter | None]:
    """scene: whether one is wanted, or the writer to use."""
    return scene_process() if scene is True else nullcontext(scene or None)


@contextmanager
def scene_process() -> Iterator[SceneWriter]:
    """A writer for one result, which starts to load at once."""
    with _serving(_SCENE) as scene, _serving(_PLOTS) as plots:
        yield _OneResultWriter({_SCENE: scene, _PLOTS: plots})


@contextmanager
def _serving(function: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [sys.executable, "-m", __name__, function],
        cwd=Path(__file__).parents[2],  # so that it imports this same package
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _serve(function: str) -> None:
    gc.disable()  # it lives for one call
    with open(os.dup(1), "wb") as reply:
        os.dup2(2, 1)  # what a library prints must not mix with the reply
        try:
            outcome = resolve_name(function)(*pickle.load(sys.stdin.buffer))
        except Exception as error:
            outcome = error
        pickle.dump(outcome, reply)
    os._exit(0)  # the parent is waiting, and unloading Slicer's libraries is slow


if __name__ == "__main__":
    _serve(sys.argv[1])
