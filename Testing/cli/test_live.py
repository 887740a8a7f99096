"""The two commands as processes, with the real network."""

import json
import re
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from cardiac4d.cli.main import main
from cardiac4d.io.nifti import write_nifti
from cardiac4d.phantom.cmr import cmr_phantom


def command(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "cardiac4d", *map(str, arguments)], stderr=subprocess.PIPE, text=True
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process alone")
def test_a_replayed_phantom_is_followed_until_ctrl_c_writes_the_results(tmp_path):
    cine = cmr_phantom(frames=8, ef_percent=55).sequence
    write_nifti(cine, tmp_path / "cine.nii")
    write_nifti(replace(cine, voxels=cine.voxels[:1], times_ms=None), tmp_path / "ed.nii")
    with command("replay", tmp_path / "cine.nii", "--port", 0, "--slices", 3, "--beats", 2, "--rate", 4) as replay:
        address = re.search(r"127\.0\.0\.1:\d+", replay.stderr.readline())[0]
        with command(
            "live", tmp_path / "ed.nii", "--connect", address, "--out", tmp_path / "out", "--reconnect"
        ) as live:
            try:
                assert replay.wait(300) == 0
                live.send_signal(signal.SIGINT)
                assert live.wait(300) == 0, live.stderr.read()
            finally:
                live.kill()
                replay.kill()
    document = json.loads((tmp_path / "out" / "measurements.json").read_bytes())
    assert document["frames_received"] in (15, 16)  # Ctrl-C may overtake the last
    assert document["frames_missed"] == document["messages_malformed"] == 0
    assert document["lv"]["ef_percent"] == pytest.approx(55, abs=12)
    assert all((tmp_path / "out" / name).exists() for name in ("scene.mrb", "report.html", "labels.nii.gz"))


def test_a_bad_address_is_refused_before_anything_is_read(tmp_path, capsys):
    assert main(["live", str(tmp_path / "absent"), "--connect", "18944", "--out", str(tmp_path / "out")]) == 1
    assert "give a host and a port" in capsys.readouterr().err
