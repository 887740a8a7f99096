"""The network's contour for one picture, which the application has put in the folder."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, NETWORKS

NEEDS = BASE | NETWORKS
PICTURE = "picture.npy"


def run(
    folder: Path,
    progress: Progress,
    *,
    place: list[int],
    aspect: float,
    weights: str | None,
    box: list[float] | None = None,
    scribble: list[list[float]] | None = None,
) -> None:
    progress(0, "Outlining the ventricle")
    import numpy as np

    from cardiac4d.slicer_app.annotation.network import Network

    Network(weights).on_picture(np.load(folder / PICTURE), place, aspect, box, scribble).save(folder)
