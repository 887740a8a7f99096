import json
from dataclasses import replace
from queue import SimpleQueue
from threading import Thread

import numpy as np
import pytest

from cardiac4d.live.recording import recorded_messages
from cardiac4d.live.status import StreamState
from cardiac4d.slicer_app.live_messages import pack_slices, unpack_heart, unpack_update
from cardiac4d.slicer_app.live_service import Service
from cardiac4d.slicer_app.worker import Channel


class Application:
    def __init__(self, follower, stack, recording):
        self.notes, self.notices = SimpleQueue(), SimpleQueue()
        channel = Channel(self.notes, lambda notice: self.notices.put(json.loads(json.dumps(notice))))
        self.thread = Thread(target=Service(follower, stack, recording, channel).serve)
        self.thread.start()

    def order(self, order, **details):
        self.notes.put(json.loads(json.dumps({"order": order, **details})))

    def hear(self, kind):
        return next(notice for notice in iter(lambda: self.notices.get(timeout=60), None) if kind in notice)

    def update_when(self, condition):
        while not condition(update := unpack_update(self.hear("update")["update"])):
            self.order("next")
        self.order("next")
        return update


@pytest.fixture
def start(a_follower, a_small_phantom):
    applications = []

    def start(recording=None, stack=a_small_phantom.sequence):
        applications.append(Application(a_follower, stack, recording))
        return applications[-1]

    yield start
    for application in applications:
        application.order("end")
        application.thread.join()


def test_the_application_gets_the_heart_and_then_frames_only_as_fast_as_it_asks(start, a_follower, message):
    application = start()
    heart = unpack_heart(application.hear("heart")["heart"])
    assert np.array_equal(heart.meshes["rv"].triangles, a_follower.heart.meshes["rv"].triangles)
    application.order("start", run=1, source="application")
    assert application.hear("update")["run"] == 1
    for index in range(20):
        application.order("slices", **pack_slices(message(index / 25, 100 - index)))
    application.order("record", path=None)
    assert application.notices.get(timeout=60) == {"recording": False}

    application.order("next")
    update = application.update_when(lambda update: update.slices and update.slices[0].voxels.max() == 81)
    assert update.points.keys() == heart.meshes.keys()
    assert update.curve[-1, :2] == pytest.approx([0, 0.81 * 140], rel=0.02)
    assert (
        application.update_when(lambda update: update.status.state != StreamState.LIVE).status.state
        == StreamState.SILENT
    )


def test_a_recorded_run_plays_back_to_its_end(start, message, tmp_path):
    first = start()
    first.order("start", run=1, source="application")
    first.order("record", path=str(tmp_path / "run"))
    for index in range(3):
        first.order("slices", **pack_slices(message(index / 25, 100 - index)))
    first.order("stop")
    assert [first.hear("recording")["recording"] for _ in range(2)] == [True, False]
    assert len([*recorded_messages(tmp_path / "run")]) == 3

    second = start(tmp_path / "run")
    second.order("start", run=1, source="replay", slices=1)
    last = second.update_when(lambda update: update.status.state == StreamState.OFF)
    assert (last.status.frames_received, last.slices[0].voxels.max()) == (3, 98)


def test_a_bad_order_is_a_problem_that_ends_nothing_else(start, tmp_path):
    application = start()
    application.order("start", run=1, source="server", address="nowhere")
    assert application.hear("problem")["running"] is False
    application.order("start", run=2, source="replay", slices=3)
    application.order("record", path=str(tmp_path / "no folder" / "run"))
    assert application.hear("problem")["running"] is True
    application.order("next")
    assert application.update_when(lambda update: len(update.slices) == 3).points


def test_a_stack_that_is_too_short_is_warned_of_once_a_beat_shows_it(start, a_small_phantom, message):
    cine = a_small_phantom.sequence
    application = start(stack=replace(cine, voxels=cine.voxels[:, :6]))
    application.order("start", run=1, source="application")
    for index, value in enumerate([100, 50, 100, 50]):
        application.order("slices", **pack_slices(message(index, value)))
        application.update_when(lambda update, value=value: update.slices and update.slices[0].voxels.max() == value)
    application.order("slices", **pack_slices(message(4)))
    assert "short of the base" in application.hear("warnings")["warnings"][0]
