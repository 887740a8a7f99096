"""The network's contours for one frame of a radial case, or for all."""

from pathlib import Path

from cardiac4d.jobs import BASE, NETWORKS
from cardiac4d.progress import Progress

NEEDS = BASE | NETWORKS
LOADS = ("cardiac4d.io.echo", "cardiac4d.echo", "torch", "cardiac4d.radial.annotation.network")


def run(folder: Path, progress: Progress, *, source: str, frame: int | None, weights: str | None) -> None:
    progress(0, "Loading the network")
    from cardiac4d.radial.annotation.network import Network

    Network(weights).on_case(Path(source), frame, progress).save(folder)
