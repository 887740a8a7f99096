"""The command and the worker, killed as they write or given a full disk: no half-written result may look whole."""

import pickle
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.io.labels import write_labels
from cardiac4d.io.nifti import write_nifti
from cardiac4d.io.vtp import write_vtp
from cardiac4d.results.export import stl
from cardiac4d.results.read import read_results
from cardiac4d.results.save import save_tables
from cardiac4d.slicer_app.worker import encode_request

KILLED = 9

# The true heart stands in for the network, with no scene. The process ends, with no clearing up, as it opens `fatal`.
PRELUDE = f"""
import contextlib, os, pathlib, pickle, sys, types
heart, fatal = pickle.loads(pathlib.Path(sys.argv.pop(1)).read_bytes()), sys.argv.pop(1)
tracker = types.SimpleNamespace(reconstruct=lambda *_, **__: heart, device_description="", weights_description={{}})
make = lambda *_: tracker
sys.modules["cardiac4d.tetheart.tracker"] = types.SimpleNamespace(Tracker=make, shared_tracker=make)

import cardiac4d.ending
cardiac4d.ending.scene_writer = lambda _: contextlib.nullcontext()

def die(event, arguments):
    if event == "open" and os.path.basename(str(arguments[0])) == fatal and "w" in (arguments[1] or ""):
        os._exit({KILLED})

sys.addaudithook(die)
"""
COMMAND = "from cardiac4d.cli.main import main; sys.exit(main())"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); "


@pytest.fixture(scope="module")
def study(a_small_phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_nifti(a_small_phantom.sequence, folder / "cine.nii")
    (folder / "heart").write_bytes(pickle.dumps(a_small_phantom.heart))
    return folder


def start(study, code, *arguments, fatal="nothing"):
    command = [sys.executable, "-c", PRELUDE + code, study / "heart", fatal, *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes)


def cmr(study, out, code=COMMAND, fatal="nothing"):
    process = start(study, code, "cmr", study / "cine.nii", "--out", out, fatal=fatal)
    printed, errors = process.communicate()
    return process.returncode, printed.decode(), errors.decode()


def visible(folder):
    return [path.name for path in folder.glob("[!.]*")]


def ef_in(folder):
    return read_results(folder)[1].ventricles["lv"].ef_percent


def test_a_killed_command_leaves_no_result_spares_the_earlier_one_and_is_cleared_up_after(study, tmp_path):
    assert cmr(study, tmp_path)[0] == 0
    assert cmr(study, tmp_path, fatal="cardiac4d-manifest.json")[:2] == (KILLED, "")
    assert visible(tmp_path) == ["previous-results"]
    assert ef_in(tmp_path / "previous-results") == pytest.approx(60)

    assert cmr(study, tmp_path)[0] == 0
    assert ef_in(tmp_path) == pytest.approx(60)
    assert not [*tmp_path.glob(".*"), *tmp_path.glob("previous-results")]


def test_a_killed_worker_leaves_nothing_that_could_be_loaded_as_a_result(study, tmp_path):
    with start(study, "from cardiac4d.slicer_app.worker import main; main()", fatal="measurements.json") as worker:
        worker.stdin.write(encode_request("cmr", tmp_path, {"source": str(study / "cine.nii")}))
        worker.stdin.flush()
        assert not any(b'"done"' in reply or b'"failed"' in reply for reply in worker.stdout)
        assert worker.wait() == KILLED
    assert visible(tmp_path / "results") == []
    with pytest.raises(Refusal, match="no finished results"):
        read_results(tmp_path / "results")


def test_a_command_that_fills_the_disk_says_so_in_one_line_and_prints_no_number(study, tmp_path):
    pytest.importorskip("resource", reason="only POSIX can limit the size of files")
    status, printed, errors = cmr(study, tmp_path / "out", FULL_DISK + COMMAND)
    assert (status, printed) == (1, "")
    assert "free space" in errors.splitlines()[-1] and "Traceback" not in errors
    assert not (tmp_path / "out").exists()


@contextmanager
def room_for(size):
    resource = pytest.importorskip("resource", reason="only POSIX can limit the size of files")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "write",
    [
        lambda result, folder: write_labels(result.heart, result.images, folder / "labels.nii.gz"),
        lambda result, folder: write_vtp(result.heart.meshes["lv"], [folder / f"{n}.vtp" for n in range(6)]),
        save_tables,
        lambda result, folder: stl.write(folder, result),
    ],
    ids=["labels", "meshes", "tables", "stl"],
)
def test_no_writer_overlooks_that_the_end_of_a_file_did_not_fit(a_small_phantom, result_of, tmp_path_factory, write):
    result, roomy = result_of(a_small_phantom.sequence, a_small_phantom.heart), tmp_path_factory.mktemp("roomy")
    write(result, roomy)
    largest = max(path.stat().st_size for path in roomy.rglob("*.*"))
    with pytest.raises(OSError), room_for(largest - 10):
        write(result, tmp_path_factory.mktemp("full"))
