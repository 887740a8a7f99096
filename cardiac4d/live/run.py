"""A live run to a results folder: build the heart, connect, follow, write."""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.progress import timed
from cardiac4d.core.result import Provenance, software_versions
from cardiac4d.ending import spare_written_images
from cardiac4d.live.recording import Recorder
from cardiac4d.live.results import write_run
from cardiac4d.live.session import Journal, LiveSession
from cardiac4d.live.sources import receive
from cardiac4d.live.status import StreamMonitor, Watcher
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import BEATS, VOLUMES
from cardiac4d.results.scene_writer import scene_writer
from cardiac4d.tetheart.follower import LiveTracker
from cardiac4d.tetheart.tracker import Tracker

_TABLES = (VOLUMES, BEATS)


def run_live(
    stack: ImageSequence,
    address: tuple[str, int],
    out: Path,
    *,
    tracker: Tracker,
    stop: Event,
    reconnect: bool = False,
    record: Path | None = None,
    scene: bool = True,
    watcher: Watcher = lambda status: None,
) -> tuple[Measurements | None, dict[str, Any]]:
    """Follow the sender until it closes or `stop` is set. Returns what `write_run` does."""
    spare_written_images(out)
    timings_s: dict[str, float] = {}
    with results_folder(out, growing=_TABLES) as folder:
        with timed(timings_s, "reconstruct"):
            follower = LiveTracker(tracker, stack)

        with timed(timings_s, "stream"), ExitStack() as files:
            session = LiveSession(follower, stack, files.enter_context(closing(Journal(out))))
            if record:
                session.feed.recorder = Recorder(record, stack)
                files.callback(session.feed.recorder.close)
            monitor = StreamMonitor(session)
            for _ in session.follow(partial(receive, *address, reconnect=reconnect), stop):
                watcher(monitor.status())
        if not session.frames_processed:
            skipped = f" ({count} malformed)" if (count := session.feed.messages_malformed) else ""
            raise Refusal(f"No image arrived{skipped}; check that the sender sends its slices as grey IMAGE messages.")

        provenance = Provenance(
            "TetHeart, live",
            tracker.device_description,
            tracker.weights_description,
            {},
            software_versions("torch"),
            timings_s,
        )
        with scene_writer(scene) as writer:  # not before now: Ctrl-C, which ends a run, would end its process too
            return write_run(folder, session, stack, provenance, writer)
