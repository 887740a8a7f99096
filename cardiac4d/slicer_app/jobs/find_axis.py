"""The left ventricle's axis in the volume that the application has put in the folder."""

import json
from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES, NETWORKS

NEEDS = BASE | NETWORKS
AXIS = "axis.json"  # the apex, then the base, in LPS


def run(folder: Path, progress: Progress, *, weights: str | None) -> None:
    progress(0, "Loading the network")
    from cardiac4d.core.errors import Refusal
    from cardiac4d.io.image_archive import load_images
    from cardiac4d.radial.scope.axis import find_axis
    from cardiac4d.slicer_app.annotation.network import Network

    volume, networks = load_images(folder / IMAGES), Network(weights).segmenter.networks
    try:
        ends = find_axis(volume, networks, progress)
    except Refusal as refusal:  # its remedy is the command line's
        raise Refusal("No left ventricle stands out in this volume; click its apex and its base.") from refusal
    (folder / AXIS).write_text(json.dumps([end.tolist() for end in ends]))
