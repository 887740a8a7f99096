import sys

import pytest

from cardiac4d.cli.main import main
from cardiac4d.core.errors import Refusal
from cardiac4d.evaluation import features, timing
from cardiac4d.evaluation.features import PhantomSize, benchmark_features
from cardiac4d.evaluation.timing import time_command, time_process
from cardiac4d.results.export import FORMATS, write_exports
from cardiac4d.results.report import page


def in_this_process(command):
    """A process for each analysis would spend most of its time importing torch."""

    def run():
        assert main(command[3:]) == 0

    return timing.time_call(run)


def test_every_feature_is_timed_and_its_parts_lie_within_it(monkeypatch):
    monkeypatch.setattr(timing, "time_process", in_this_process)
    monkeypatch.setattr(features, "_SHORT_S", 0)  # no call is repeated
    # What takes longest has tests of its own: each analysis's report, and the meshing for a simulation.
    monkeypatch.setattr(page, "write_report", lambda *_: None)
    monkeypatch.setattr(features, "write_exports", lambda keys, *rest: write_exports({*keys} - {"simulation"}, *rest))
    table = benchmark_features(1, "cpu", sizes={"tiny": PhantomSize(frames=3, slices=8, pixels=96, voxels=48)})
    rows = {feature: by_size["tiny"] for feature, by_size in table.items()}
    assert {"--help", "info, zip", "report", "scene", *(f"--{key}" for key in FORMATS)} < rows.keys()
    assert {"echo, 8 slices drawn: track", "echo, all drawn: fit", "cmr: network encoder"} < rows.keys()
    assert "echo, all drawn: track" not in rows
    for whole, step in (("cmr", "reconstruct"), ("echo, from a volume", "segment")):
        networks_s = sum(row["python_s"] for name, row in rows.items() if name.startswith(f"{whole}: network"))
        assert 0 < networks_s < rows[whole]["python_s"]
        assert 0 < rows[f"{whole}: {step}"]["command_s"] < rows[whole]["command_s"]


def test_a_process_is_weighed_with_its_children(tmp_path):
    seen = tmp_path / "seen"
    child = f"import os, time\nheld = b'x' * 200_000_000\nwhile not os.path.exists({str(seen)!r}): time.sleep(0.02)"
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], timeout=60)"
    run = time_process([sys.executable, "-c", parent, child], lambda held_gb: held_gb > 0.2 and seen.touch())
    assert 0.2 < run.peak_gb < 0.3


def test_a_command_that_fails_is_not_timed(tmp_path):
    with pytest.raises(Refusal, match="absent"):
        time_command("cmr", tmp_path / "absent")
