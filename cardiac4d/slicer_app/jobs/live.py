"""Build a heart from a stack, and move it live for as long as the application likes."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, NETWORKS
from cardiac4d.slicer_app.worker import Channel

NEEDS = BASE | NETWORKS | {"fastcrc": "fastcrc", "pyigtl": "pyigtl"}
TALKS = True


def run(folder: Path, progress: Progress, *, channel: Channel, source: str = "", series: str | None = None) -> None:
    """source: empty for the phantom."""
    from cardiac4d.live.recording import is_recording
    from cardiac4d.live.stack import read_stack
    from cardiac4d.phantom.cmr import cmr_phantom

    progress(0, "Reading the images")
    stack = read_stack(Path(source), series) if source else cmr_phantom().sequence
    progress(0.2, "Loading the network")
    from cardiac4d.slicer_app.live_service import Service
    from cardiac4d.tetheart.follower import Follower
    from cardiac4d.tetheart.tracker import shared_tracker

    tracker = shared_tracker()
    progress(0.6, "Building the heart")
    recording = Path(source) if source and is_recording(Path(source)) else None
    follower = Follower(tracker, stack)
    channel.tell({"device": tracker.device_description})  # only now, since building may have fallen back to the CPU
    Service(follower, stack, recording, channel).serve()
