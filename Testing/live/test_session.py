import gc
import tracemalloc
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.heart import BeatingMesh
from cardiac4d.live import status
from cardiac4d.live.session import Journal, LiveSession
from cardiac4d.live.status import StreamMonitor, StreamState
from cardiac4d.slicer_app.live_messages import Update


@pytest.fixture
def a_quick_follower(a_follower):
    """Each of its meshes is a tetrahedron."""
    mesh = BeatingMesh(50 * np.eye(4, 3)[None], np.array([[0, 1, 2], [3, 1, 0], [3, 2, 1], [3, 0, 2]]))
    return type(a_follower)(replace(a_follower.heart, meshes=dict.fromkeys(("lv", "myo", "rv"), mesh)))


def step(session, message):
    session.feed.add(message, message.stamp_s)
    session.process(session.feed.take(0))


def test_memory_does_not_grow_with_the_run(
    a_quick_follower, a_small_phantom, message, heartbeat, tmp_path, monkeypatch
):
    clock = [0]
    monkeypatch.setattr("cardiac4d.live.session.time", type("Clock", (), {"perf_counter": lambda: clock[0]}))
    monkeypatch.setattr("cardiac4d.live.beats.KEPT_FRAMES", 30)
    held = []
    with closing(Journal(tmp_path)) as journal:
        session = LiveSession(a_quick_follower, a_small_phantom.sequence, journal)
        tracemalloc.start()
        for frame in range(501):
            clock[0] = frame / 25
            step(session, message(clock[0], heartbeat(frame / 10)))
            if frame % 100 == 0:
                gc.collect()  # which also empties Python's lists of freed objects
                held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert (held[5] - held[2]) / 300 < 50  # bytes a frame: less than two numbers


def test_a_frame_that_gets_more_slices_still_has_one_row(a_quick_follower, a_small_phantom, message):
    session = LiveSession(a_quick_follower, a_small_phantom.sequence)
    step(session, message(0, 100))
    alone = session.latest[1].volumes_ml["lv"]
    step(session, message(0, 50, level=1))
    assert session.frames_processed == 1
    assert session.latest[1].volumes_ml["lv"] == pytest.approx(0.75 * alone)


def test_figures_are_shown_only_while_they_are_live(a_quick_follower, a_small_phantom, message, heartbeat, monkeypatch):
    clock = [0]
    monkeypatch.setattr(status, "time", type("Clock", (), {"perf_counter": lambda: clock[0]}))
    session = LiveSession(a_quick_follower, a_small_phantom.sequence)
    monitor = StreamMonitor(session)

    def after(values):
        for value in values:
            clock[0] += 0.04
            step(session, message(clock[0], value))
            monitor.status()
        return monitor.status()

    assert monitor.status().state == StreamState.WAITING
    session.feed.connected = True
    assert monitor.status().state == StreamState.SILENT
    live = after(heartbeat(np.arange(60) / 25))
    assert (live.state, live.few_frames) == (StreamState.LIVE, False)
    assert (live.lv_ef_percent, live.rate_bpm, live.frames_per_second) == pytest.approx((60, 60, 25))

    update = Update(live, 100, [], {}, np.empty((0, 3)))
    assert update.status_at(100.1) == live
    assert update.status_at(102) == live.without_figures(StreamState.BEHIND)

    clock[0] += 0.3
    assert monitor.status() == live.without_figures(StreamState.SILENT)
    missed = after([0])
    assert (missed.state, missed.lv_ef_percent) == (StreamState.MISSED, None)
    still = after([40, 40.1] * 50)
    assert (still.state, still.lv_ef_percent, still.rate_bpm) == (StreamState.LIVE, None, None)
    assert after([40] * 30).state == StreamState.FROZEN
    assert after([41]).state == StreamState.LIVE
    session.feed.disconnect()
    assert monitor.status().state == StreamState.WAITING
