"""Live runs for the application, which gives its orders as notes and gets notices back.

    start   run: a number that notices carry; source: "server" with address, "replay" with slices, or "application"
    slices  a message from the application, for the source "application"
    record  path, or null to end the recording
    next    the last update is on show. No other is sent before this, so a slow display skips frames and never lags
    stop    the run
    end     the job

Notices are `heart`, once; `update`, with `run`; `recording`, whether there is one; `problem`; and `warnings`, about a
stack that the first whole beat shows to be too short.
"""

import math
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import VENTRICLES
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.live.beats import Beat, moved
from cardiac4d.live.feed import Feed
from cardiac4d.live.protocol import SliceMessage, parse_address
from cardiac4d.live.recording import Recorder, recorded_messages
from cardiac4d.live.replay import cine_messages
from cardiac4d.live.session import LiveSession
from cardiac4d.live.sources import StreamSource, play, receive
from cardiac4d.live.status import StreamMonitor, StreamState, StreamStatus
from cardiac4d.measurements.checks.coverage import coverage_doubts
from cardiac4d.slicer_app.live_messages import SHOWN_SLICES, Update, pack_heart, pack_update, unpack_slices
from cardiac4d.slicer_app.worker import Channel, Message

if TYPE_CHECKING:
    from cardiac4d.tetheart.follower import LiveTracker

CURVE_POINTS = 600
_LONGEST_LINE_S = 0.5  # the curve is not drawn across a longer gap


class Service:
    """recording: the file that the stack came from, if it is one; that is then what a replay plays."""

    def __init__(self, follower: "LiveTracker", stack: ImageSequence, recording: Path | None, channel: Channel) -> None:
        self._follower, self._stack, self._recording, self._channel = follower, stack, recording, channel
        self._run: _Run | None = None
        self._wanted = self._coverage_checked = False
        self._sent: Update | None = None

    def serve(self) -> None:
        heart = self._follower.heart
        warnings = tuple(dict.fromkeys((*self._stack.warnings, *heart.warnings)))
        self._channel.tell({"heart": pack_heart(replace(heart, warnings=warnings))})
        try:
            while (note := self._channel.notes.get())["order"] != "end":
                try:
                    self._obey(note)
                    self._report()
                except Refusal as refusal:
                    self._channel.tell({"problem": str(refusal), "running": self._run is not None})
        finally:
            self._stop()

    def _obey(self, note: Message) -> None:
        match note["order"]:
            case "start":
                self._stop()
                self._run = _Run(
                    note["run"], LiveSession(self._follower, self._stack), self._source(note), self._channel
                )
                self._wanted = True
            case "stop":
                self._stop()
            case "next":
                self._wanted = True
            case "slices" if self._run:
                self._run.feed.add(unpack_slices(note), time.perf_counter())
            case "record" if self._run:
                self._record(self._run.feed, note["path"])

    def _report(self) -> None:
        if not (run := self._run):
            return
        if (recorder := run.feed.recorder) and recorder.failure:
            self._record(run.feed, None)
            raise Refusal(recorder.failure)
        if run.session.beats and not self._coverage_checked:
            self._coverage_checked = True
            self._check_coverage(run.session.beats[0])
        if run.ended.is_set():
            self._stop()
            self._wanted = True
        if self._wanted and (update := run.update) is not self._sent:
            self._wanted, self._sent = False, update
            self._channel.tell({"update": pack_update(update), "run": run.number})

    def _check_coverage(self, beat: Beat) -> None:
        heart, stack = moved(self._follower.heart, [beat.moments[beat.ed], beat.moments[beat.es]]), self._stack
        labels = label_image(heart, stack.index_to_lps, stack.voxels.shape[1:])
        self._channel.tell({"warnings": [*coverage_doubts(heart, stack, labels)]})

    def _source(self, note: Message) -> StreamSource:
        if note["source"] == "server":
            return partial(receive, *parse_address(note["address"]), reconnect=True)
        if note["source"] == "application":
            return _await_slices
        if self._recording:
            return partial(play, recorded_messages(self._recording))
        if self._stack.frames < 2:
            raise Refusal("This stack has one frame, so there is nothing to replay; prepare from a cine.")
        return partial(play, cine_messages(self._stack, note["slices"], beats=None))

    def _record(self, feed: Feed, path: str | None) -> None:
        if feed.recorder:
            feed.recorder.close()
            feed.recorder = None
        if path:
            feed.recorder = Recorder(Path(path), self._stack)
        self._channel.tell({"recording": bool(path)})

    def _stop(self) -> None:
        if run := self._run:
            self._run = None
            self._record(run.feed, None)
            run.stop()


class _Run:
    """Follows in a thread of its own, and wakes the service whenever `update` is new."""

    def __init__(self, number: int, session: LiveSession, source: StreamSource, channel: Channel) -> None:
        self.number, self.feed, self.ended = number, session.feed, Event()
        self.update = Update(StreamStatus(StreamState.WAITING), 0, [], {}, np.empty((0, 3)))
        self.session, self._notes, self._stop = session, channel.notes, Event()
        self._curve: deque[tuple[float, ...]] = deque(maxlen=CURVE_POINTS)
        self._thread = ThreadPoolExecutor(1)
        self._following = self._thread.submit(self._follow, source)

    def stop(self) -> None:
        """Raises whatever ended it."""
        self._stop.set()
        self._thread.shutdown()
        self._following.result()

    def _follow(self, source: StreamSource) -> None:
        monitor, latest = StreamMonitor(self.session), None
        try:
            for _ in self.session.follow(source, self._stop):
                status = monitor.status()
                if self.session.latest is not latest:
                    latest, self.update = self.session.latest, self._with_new_frame(status)
                elif status != self.update.status:
                    self.update = replace(self.update, status=status)
                else:
                    continue
                self._notes.put({"order": "wake"})
        finally:
            self.update = replace(self.update, status=monitor.status().without_figures(StreamState.OFF))
            self.ended.set()
            self._notes.put({"order": "wake"})

    def _with_new_frame(self, status: StreamStatus) -> Update:
        assert self.session.latest
        frame, moment = self.session.latest
        time_s, curve = moment.time_ms / 1000, self._curve
        if curve and curve[-1][0] == time_s:  # the same frame, with more slices
            curve.pop()
        elif curve and time_s - curve[-1][0] > _LONGEST_LINE_S:
            curve.append((time_s, math.nan, math.nan))
        curve.append((time_s, *(moment.volumes_ml.get(key, math.nan) for key in VENTRICLES)))

        shown = np.unique(np.linspace(0, len(frame.slices) - 1, SHOWN_SLICES).round().astype(int))
        slices = [SliceMessage(time_s, frame.slices[n].pixels[None], frame.slices[n].index_to_lps) for n in shown]
        arrived_s = time.time() - (time.perf_counter() - frame.arrived_s)
        return Update(status, arrived_s, slices, moment.points, np.array(curve) - (time_s, 0, 0))


def _await_slices(feed: Feed, stop: Event) -> None:
    feed.connected = True
    stop.wait()
