"""A cine MRI to a results folder."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES, NETWORKS, RESULTS

NEEDS = BASE | NETWORKS
LOADS = ("cardiac4d.cmr", "cardiac4d.io.dicom", "torch", "cardiac4d.tetheart.tracker")


def run(folder: Path, progress: Progress, *, source: str, series: str | None = None) -> None:
    from cardiac4d.cmr import run_cmr
    from cardiac4d.io.cine import read_cine
    from cardiac4d.io.image_archive import save_images

    progress(0, "Reading the images")
    sequence = read_cine(Path(source), series)
    save_images(sequence, folder / IMAGES)
    progress(0.1, "Loading the network")
    from cardiac4d.tetheart.tracker import shared_tracker

    run_cmr(sequence, folder / RESULTS, tracker=shared_tracker(), scene=False, progress=progress)
