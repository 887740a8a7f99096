"""The two commands as processes, with the real network."""

import json
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from cardiac4d.cli.main import main
from cardiac4d.ending import open_output
from cardiac4d.io.nifti import write_nifti
from cardiac4d.phantom.cmr import cmr_phantom


def command(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "cardiac4d", *map(str, arguments)], stderr=subprocess.PIPE, text=True
    )


@pytest.fixture(scope="module")
def cine(tmp_path_factory):
    cine, folder = cmr_phantom(frames=8, ef_percent=55).sequence, tmp_path_factory.mktemp("cine")
    write_nifti(cine, folder / "cine.nii")
    write_nifti(replace(cine, voxels=cine.voxels[:1], times_ms=None), folder / "ed.nii")
    return folder


@contextmanager
def after_two_beats(cine, out):
    """A `live` process that has written the rows of a replay of 16 frames, and waits for more."""
    with command("replay", cine / "cine.nii", "--port", 0, "--slices", 3, "--beats", 2, "--rate", 4) as replay:
        address = re.search(r"127\.0\.0\.1:\d+", replay.stderr.readline())[0]
        with command("live", cine / "ed.nii", "--connect", address, "--out", out, "--reconnect") as live:
            try:
                assert replay.wait(300) == 0
                deadline = time.monotonic() + 60
                while not re.search(r"^\d+,37\d\d", (out / "volumes.csv").read_text(), re.MULTILINE):  # the last, in ms
                    assert time.monotonic() < deadline
                    time.sleep(0.1)
                yield live
            finally:
                live.kill()
                replay.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these to one process alone")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGHUP"])
def test_ctrl_c_or_a_closed_terminal_writes_the_results(cine, tmp_path, ending):
    with after_two_beats(cine, tmp_path) as live:
        if ending == "SIGHUP":
            live.stderr.close()
        live.send_signal(getattr(signal, ending))
        assert live.wait(300) == 0
    document = json.loads((tmp_path / "measurements.json").read_bytes())
    assert (document["frames_received"], document["frames_missed"], document["messages_malformed"]) == (16, 0, 0)
    assert document["lv"]["ef_percent"] == pytest.approx(55, abs=12)
    assert all((tmp_path / name).exists() for name in ("scene.mrb", "report.html", "labels.nii.gz"))


def test_a_killed_run_leaves_its_tables_and_the_next_command_keeps_them(cine, tmp_path):
    with after_two_beats(cine, tmp_path) as live:
        live.kill()
    tables = {name: (tmp_path / name).read_text() for name in ("volumes.csv", "beats.csv")}
    assert len(tables["beats.csv"].splitlines()) == 2
    with open_output(tmp_path, [], False, (), None):
        pass
    assert {name: (tmp_path / "previous-results" / name).read_text() for name in tables} == tables


def test_a_bad_address_is_refused_before_anything_is_read(tmp_path, capsys):
    assert main(["live", str(tmp_path / "absent"), "--connect", "18944", "--out", str(tmp_path / "out")]) == 1
    assert "give a host and a port" in capsys.readouterr().err
