"""The screen of a 4DView export, with its ruler."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE

NEEDS = BASE | {"av": "av"}
SCREEN = "screen.npy"


def run(folder: Path, progress: Progress, *, source: str) -> None:
    import numpy as np

    from cardiac4d.io.ge_4dview import ruler_picture

    progress(0, "Reading the ruler")
    np.save(folder / SCREEN, ruler_picture(Path(source)))
