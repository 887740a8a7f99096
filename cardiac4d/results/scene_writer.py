"""scene.mrb, written by a second process.

Slicer's libraries are slow to load and hold the interpreter's lock while they save. In a process of their own they
load while torch does, and save while the other files are written.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cardiac4d.function.measurements import Measurements
from cardiac4d.heart import BeatingHeart
from cardiac4d.sequence import ImageSequence


@dataclass(frozen=True)
class SceneWriter:
    process: subprocess.Popen

    def write(self, path: Path, sequence: ImageSequence, heart: BeatingHeart, measurements: Measurements) -> str | None:
        """Write the one scene. The measurements stand without it, so a failure is returned as a warning."""
        job = pickle.dumps((path.resolve(), sequence, heart, measurements), pickle.HIGHEST_PROTOCOL)
        _, errors = self.process.communicate(job)
        if self.process.returncode == 0:
            return None
        path.unlink(missing_ok=True)
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2] or f"status {self.process.returncode}"
        return f"{path.name} was not written: {cause.rstrip('.')}."


@contextmanager
def scene_writer() -> Iterator[SceneWriter]:
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[2],  # so that it imports this same package
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            yield SceneWriter(process)
        finally:
            process.kill()


def _serve() -> None:
    try:
        from cardiac4d.scene.bundle import write_bundle
    except ImportError as error:
        sys.exit(f"it needs slicer-core, which Cardiac4D's extra `all` installs ({error})")
    write_bundle(*pickle.load(sys.stdin.buffer))
    os._exit(0)  # the parent is waiting, and unloading Slicer's libraries is slow


if __name__ == "__main__":
    _serve()
