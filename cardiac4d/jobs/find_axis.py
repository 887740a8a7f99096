"""The left ventricle's axis in the volume that the application has put in the folder."""

import json
from pathlib import Path

from cardiac4d.jobs import BASE, IMAGES, NETWORKS
from cardiac4d.progress import Progress

NEEDS = BASE | NETWORKS
AXIS = "axis.json"  # the apex, then the base, in LPS


def run(folder: Path, progress: Progress, *, weights: str | None) -> None:
    progress(0, "Loading the network")
    from cardiac4d.errors import Refusal
    from cardiac4d.handover import load_images
    from cardiac4d.radial.annotation.network import Network
    from cardiac4d.radial.scope.axis import find_axis

    volume, networks = load_images(folder / IMAGES), Network(weights).segmenter.networks
    try:
        ends = find_axis(volume, networks, progress)
    except Refusal as refusal:  # its remedy is the command line's
        raise Refusal("No left ventricle stands out in this volume; click its apex and its base.") from refusal
    (folder / AXIS).write_text(json.dumps([end.tolist() for end in ends]))
