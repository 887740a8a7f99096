import csv
import json
import socket
from threading import Event, Semaphore

import nibabel
import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.io.vtp import read_vtp
from cardiac4d.live.beats import KEPT_FRAMES
from cardiac4d.live.igtl import pack
from cardiac4d.live.recording import recorded_messages
from cardiac4d.live.run import run_live
from cardiac4d.results.read import read_results


@pytest.fixture
def run(a_small_phantom, a_tracker, a_follower, a_sender, message, tmp_path, monkeypatch):
    """Sends each stream over a connection of its own, each frame once the last is processed, so that none drops.

    A stream holds grey values, at 25 Hz, and raw bytes.
    """
    moved, move = Semaphore(0), a_follower.move
    monkeypatch.setattr(a_follower, "move", lambda slices: (moved.release(), move(slices))[1])

    def run(*streams, stop=None, **options):
        stop = stop or Event()

        def conversation(stream):
            def send(client):
                for index, item in enumerate(stream):
                    if isinstance(item, bytes):
                        client.sendall(item)
                    else:
                        client.sendall(pack(message(1000 + index / 25, item), "Slice"))
                        assert moved.acquire(timeout=60)
                if options.get("reconnect") and stream is streams[-1]:
                    stop.set()

            return send

        address, out = a_sender(*map(conversation, streams)), tmp_path / "out"
        run_live(a_small_phantom.sequence, address, out, tracker=a_tracker, stop=stop, scene=False, **options)
        return json.loads((out / "measurements.json").read_bytes())

    return run


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def has_warning(document, words):
    return any(words in warning for warning in document["warnings"])


def test_a_run_writes_a_row_and_meshes_for_each_frame_and_reports_a_whole_beat(run, heartbeat, tmp_path):
    stream = [b"garbage" * 20, *heartbeat(np.arange(36) / 12.5), 0]
    document, out = run(stream, record=tmp_path / "run.c4dlive"), tmp_path / "out"
    rows = rows_of(out / "volumes.csv")
    counts = [document[f"frames_{name}"] for name in ("received", "dropped", "missed")]
    assert (counts, document["messages_malformed"], len(rows)) == ([37, 0, 1], 1, 37)
    assert [float(row["time_ms"]) for row in rows] == pytest.approx(40 * np.arange(37), abs=0.01)
    assert rows[-1]["lv_ml"] == rows[-1]["rv_ml"] == ""
    assert 0 < document["latency_ms"]["median"] <= document["latency_ms"]["p95"]

    assert document["lv"]["ef_percent"] == pytest.approx(60, abs=0.01)
    assert document["heart_rate_bpm"] == pytest.approx(120, rel=0.02)
    for frame, volume in (("ed_frame", "edv_ml"), ("es_frame", "esv_ml")):
        mesh = read_vtp([out / "meshes" / f"lv_{document[frame]:03d}.vtp"])
        assert enclosed_volume(mesh.points, mesh.triangles) / 1000 == pytest.approx([document["lv"][volume]], rel=1e-4)
        assert float(rows[document[frame]]["lv_ml"]) == pytest.approx(document["lv"][volume], rel=1e-4)
        assert float(rows[document["rv"][frame]]["rv_ml"]) == pytest.approx(document["rv"][volume], rel=1e-4)
    assert nibabel.load(out / "labels.nii.gz").shape == (64, 56, 11, 36)
    assert document["mesh_frames"] == list(range(36))
    assert len(rows_of(out / "beats.csv")) == document["whole_beats"] == 2
    assert (out / "report.html").exists()
    assert read_results(out / "beat")[1].ventricles["lv"].ef_percent == pytest.approx(60, abs=0.01)
    assert len([*recorded_messages(tmp_path / "run.c4dlive")]) == 37


def test_a_long_run_keeps_its_last_meshes_and_says_that_its_beats_differed(run, heartbeat, tmp_path, monkeypatch):
    monkeypatch.setattr("cardiac4d.live.beats.KEPT_FRAMES", 30)
    beats = np.arange(KEPT_FRAMES + 30) / 12.5
    document = run(heartbeat(beats, np.where(beats < 6, 60, 40)))
    assert document["lv"]["ef_percent"] == pytest.approx(40, abs=0.01)
    assert has_warning(document, "varied from 40 to 60%")
    assert document["mesh_frames"] == sorted({*document["beat_frames"], *range(KEPT_FRAMES, KEPT_FRAMES + 30)})
    assert len([*(tmp_path / "out" / "meshes").iterdir()]) == 3 * len(document["mesh_frames"])


def test_less_than_a_beat_says_so_beside_its_ejection_fraction(run, heartbeat):
    document = run(heartbeat(np.arange(6) / 25))
    assert document["lv"]["ef_percent"] < 40
    assert any("No whole beat" in doubt["warning"] and "lv.ef_percent" in doubt["keys"] for doubt in document["doubts"])
    assert "heart_rate_bpm" not in document


@pytest.mark.parametrize("value", [0, 100], ids=["missed", "still"])
def test_a_heart_that_is_never_seen_to_beat_has_volumes_but_no_ejection_fraction(run, tmp_path, value):
    document = run([value] * 3)
    assert document["lv"]["ef_percent"] is None
    assert has_warning(document, "No whole beat")
    assert has_warning(document, "RAS or LPS") == (not value)
    assert [bool(row["lv_ml"]) for row in rows_of(tmp_path / "out" / "volumes.csv")] == [bool(value)] * 3


def test_a_dropped_connection_is_picked_up_until_the_run_is_stopped(run, message, tmp_path):
    document = run([100, 100, pack(message(5), "Slice")[:100]], [100, 100], reconnect=True)
    assert (document["frames_received"], document["messages_malformed"]) == (4, 1)
    assert (np.diff([float(row["time_ms"]) for row in rows_of(tmp_path / "out" / "volumes.csv")]) > 0).all()


def test_a_sender_of_no_images_is_refused_and_leaves_nothing(run, tmp_path):
    with pytest.raises(Refusal, match=r"No image arrived \(1 malformed\)"):
        run([b"HTTP/1.1 400 Bad Request" * 10], record=tmp_path / "run.c4dlive")
    assert list(tmp_path.iterdir()) == []


def test_an_address_where_nothing_listens_is_refused(a_small_phantom, a_tracker, tmp_path, monkeypatch):
    monkeypatch.setattr("cardiac4d.live.sources.PATIENCE_S", 0)
    with socket.socket() as closed, pytest.raises(Refusal, match="Nothing answered"):
        closed.bind(("127.0.0.1", 0))
        run_live(a_small_phantom.sequence, closed.getsockname(), tmp_path / "out", tracker=a_tracker, stop=Event())


def test_the_tables_outlast_a_failure_and_every_later_run(run, heartbeat, tmp_path, monkeypatch):
    def fill_the_disk(*arguments):
        raise OSError("No space left on device")

    out = tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("cardiac4d.live.run.write_run", fill_the_disk)
        run(heartbeat(np.arange(36) / 12.5))
    assert [len(rows_of(out / name)) for name in ("volumes.csv", "beats.csv")] == [36, 2]
    run([100] * 3)
    run([100] * 4)
    assert [len(rows_of(path)) for path in sorted(out.glob("**/volumes.csv"))] == [36, 3, 4]
    assert len(rows_of(out / "previous-results" / "beats.csv")) == 2


def test_a_heart_much_larger_than_in_the_stack_is_followed_and_warned_of(run, heartbeat):
    document = run(1.4 * heartbeat(np.arange(26) / 12.5))
    assert document["lv"]["edv_ml"] == pytest.approx(1.4 * 140, rel=0.03)
    assert has_warning(document, "ml in the stack")
