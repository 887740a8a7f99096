import sys
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from cardiac4d.slicer_app.jobs import JOBS
from cardiac4d.slicer_app.worker import decode_reply, encode_expectation, encode_request

WORKER = """
import sys
from cardiac4d.slicer_app import jobs, worker

def run(folder, progress):
    progress(0, str("ahead" in sys.modules))

sys.path.insert(0, sys.argv[1])
jobs.JOBS["likely"] = jobs.JobType(run, {}, loads=("ahead", "broken"))
worker.main()
"""


def test_an_expected_job_finds_its_modules_loaded_and_a_broken_one_ends_nothing(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "ahead.py").touch()
    (tmp_path / "broken.py").write_text("print('loading', flush=True)\nraise OSError")
    command, root = [sys.executable, "-c", WORKER, tmp_path], Path(__file__).resolve().parents[2]
    with Popen(command, cwd=root, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:
        process.stdin.write(encode_expectation("likely"))
        assert process.stderr.readline().strip() == b"loading"
        process.stdin.write(encode_request("likely", tmp_path / "job", {}))
        replies = [decode_reply(process.stdout.readline()) for _ in range(2)]
    assert replies == [{"event": "progress", "fraction": 0, "step": "True"}, {"event": "done"}]


@pytest.mark.parametrize("job", ["cmr", "propose"])
def test_what_a_job_loads_ahead_exists(job):
    """The worker would not say if one had been renamed."""
    assert all(map(find_spec, JOBS[job].loads))
