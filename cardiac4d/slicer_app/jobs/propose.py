"""The network's contours for one frame of a radial case, or for all."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, NETWORKS

NEEDS = BASE | NETWORKS
LOADS = ("cardiac4d.io.echo", "cardiac4d.echo", "torch", "cardiac4d.slicer_app.annotation.network")


def run(folder: Path, progress: Progress, *, source: str, frame: int | None, weights: str | None) -> None:
    progress(0, "Loading the network")
    from cardiac4d.slicer_app.annotation.network import Network

    Network(weights).on_case(Path(source), frame, progress).save(folder)
