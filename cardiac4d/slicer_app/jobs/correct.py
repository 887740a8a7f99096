"""A cine again, with the frames that the user has drawn. The application puts both in the folder."""

from pathlib import Path
from typing import Any

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES, NETWORKS, RESULTS

NEEDS = BASE | NETWORKS


def run(folder: Path, progress: Progress, *, choices: dict[str, Any]) -> None:
    from cardiac4d.cmr import run_cmr
    from cardiac4d.core.measurements import Choices
    from cardiac4d.io.image_archive import load_images
    from cardiac4d.tetheart.labelled.drawings import load_drawings

    progress(0.1, "Loading the network")
    from cardiac4d.tetheart.tracker import shared_tracker

    run_cmr(
        load_images(folder / IMAGES),
        folder / RESULTS,
        labels=load_drawings(folder),
        drawn=True,
        choices=Choices(**choices),
        tracker=shared_tracker(),
        scene=False,
        progress=progress,
    )
