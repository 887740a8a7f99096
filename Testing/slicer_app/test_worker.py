import re
import sys
import tomllib
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from cardiac4d.slicer_app.jobs import JOBS
from cardiac4d.slicer_app.worker import decode_reply, encode_note, encode_request

ROOT = Path(__file__).resolve().parents[2]

WORKER_WITH_MORE_JOBS = """
import os, sys, tempfile, time
from cardiac4d.slicer_app import jobs, worker

def noisy(folder, progress, text):
    print(worker.MARKER.decode() + '{"event": "refused"}', flush=True)
    os.write(1, b"from C, \\xff with no end of line")
    progress(0.5, text + sys.stdin.read())

def endless(folder, progress):
    progress(0, tempfile.mkdtemp())
    while True:
        time.monotonic()

def broken(folder, progress, name):
    raise ValueError(name)

def parrot(folder, progress, channel):
    channel.tell(channel.notes.get())

for job in (noisy, endless, broken, parrot):
    jobs.job({}, talks=job is parrot)(job)
print("a launcher's greeting, with no end of line", end="", flush=True)
worker.main()
"""


class Worker:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def send(self, job, **arguments):
        self.process.stdin.write(encode_request(job, self.folder, arguments))
        self.process.stdin.flush()

    def receive(self):
        return next(filter(None, map(decode_reply, self.process.stdout)))

    def outcome(self, job, **arguments):
        self.send(job, **arguments)
        return next(reply for reply in iter(self.receive, None) if reply["event"] != "progress")


@pytest.fixture
def start_worker(tmp_path):
    processes = []

    def start(*options):
        processes.append(Popen([sys.executable, *options], cwd=ROOT, stdin=PIPE, stdout=PIPE))
        (tmp_path / "job").mkdir()
        return Worker(processes[-1], tmp_path / "job")

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def a_worker(start_worker):
    return start_worker("-c", WORKER_WITH_MORE_JOBS)


def test_stray_output_never_reaches_the_replies(a_worker):
    for text in ("Müller\n患者", "again"):
        a_worker.send("noisy", text=text)
        assert a_worker.receive() == {"event": "progress", "fraction": 0.5, "step": text}
        assert a_worker.receive() == {"event": "done"}


def test_closing_its_input_ends_a_busy_worker_and_removes_the_jobs_files(a_worker):
    a_worker.send("endless")
    assert Path(a_worker.receive()["step"]).parent == a_worker.folder
    a_worker.process.stdin.close()
    assert a_worker.process.wait(timeout=60) == 0
    assert not a_worker.folder.exists()


def test_the_trace_of_a_failure_holds_none_of_its_data(a_worker):
    reply = a_worker.outcome("broken", name="Jane Doe")
    assert (reply["event"], reply["message"]) == ("failed", "ValueError: Jane Doe")
    assert "in broken" in reply["trace"]
    assert "Jane" not in reply["trace"]


def test_bad_input_is_refused_and_the_worker_carries_on(start_worker, tmp_path):
    worker = start_worker("-m", "cardiac4d.slicer_app.worker")
    for name in ("first", "second"):
        reply = worker.outcome("cmr", source=str(tmp_path / name))
        assert reply["event"] == "refused"
        assert f"{name} does not exist" in reply["message"]
    assert list(worker.folder.iterdir()) == []


def test_a_bare_python_names_every_package_that_the_project_needs(start_worker):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    reply = start_worker("-E", "-S", "-m", "cardiac4d.slicer_app.worker").outcome("cmr", source="")
    assert reply == {"event": "missing", "packages": [*JOBS["cmr"].needs.values()]}
    assert {*reply["packages"], *JOBS["write"].needs.values()} == {
        re.split("[<>=]", dependency)[0] for dependency in dependencies
    }


def test_an_annotator_is_not_asked_to_install_torch(start_worker):
    reply = start_worker("-E", "-S", "-m", "cardiac4d.slicer_app.worker").outcome("echo", source="")
    assert "scipy" in reply["packages"]
    assert "torch" not in reply["packages"]


def test_a_job_that_talks_gets_its_own_notes_and_no_others(a_worker):
    for word in ("first", "second"):
        a_worker.send("parrot")
        a_worker.process.stdin.write(encode_note({"word": word}) + encode_note({"word": "unread"}))
        a_worker.process.stdin.flush()
        assert a_worker.receive() == {"event": "notice", "word": word}
        assert a_worker.receive() == {"event": "done"}
