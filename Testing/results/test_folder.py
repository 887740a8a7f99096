import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.results.folder import is_writable, results_folder
from cardiac4d.results.layout import MANIFEST


def study(text, frames=2, patient=1, edits=()):
    document = json.dumps({"run": text, "input_crc32": patient, "edits": edits})
    files = dict.fromkeys(["report.html", *(f"meshes/lv_00{i}.vtp" for i in range(frames))], text)
    return files | {"measurements.json": document}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(out, files):
    with results_folder(out) as staging:
        put(staging, files)


def fail(out):
    with pytest.raises(OSError, match="No space"), results_folder(out) as staging:
        put(staging, study("failed"))
        raise OSError("No space left on device")


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_a_failure_leaves_not_even_the_folders_that_it_made(tmp_path):
    fail(tmp_path / "new" / "out")
    assert list(tmp_path.iterdir()) == []


def test_the_same_input_replaces_all_of_its_earlier_results_and_none_of_the_users_files(tmp_path):
    mine = {"notes.txt": "mine", "meshes/smoothed.vtp": "mine", "previous-results/notes.txt": "mine"}
    put(tmp_path, mine)
    publish(tmp_path, study("first", frames=4))
    publish(tmp_path, study("second"))
    assert contents(tmp_path) == study("second") | mine


def test_a_first_study_is_neither_lost_nor_taken_for_later_ones_that_fail(tmp_path):
    publish(tmp_path, study("first"))
    fail(tmp_path)
    fail(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["previous-results"]
    assert contents(tmp_path / "previous-results") == study("first")
    publish(tmp_path, study("fourth"))
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST, "measurements.json", "meshes", "report.html"}


@pytest.mark.parametrize("name", ["report.html", "scene.mrb", "meshes/rv_007.vtp", "previous-results", MANIFEST])
def test_a_file_that_the_user_made_or_changed_stops_the_run_before_it_starts(tmp_path, name):
    publish(tmp_path, study("first"))
    put(tmp_path, {name: "mine"})
    before = contents(tmp_path)
    with pytest.raises(Refusal, match=Path(name).name), results_folder(tmp_path):
        pytest.fail("the work began")
    assert contents(tmp_path) == before
    assert (tmp_path / name).read_text() == "mine"


def test_a_file_that_the_user_makes_during_the_run_is_kept(tmp_path):
    with pytest.raises(Refusal, match=r"report\.html"), results_folder(tmp_path) as staging:
        put(staging, study("first"))
        put(tmp_path, {"report.html": "mine"})
    assert contents(tmp_path) == {"report.html": "mine"}


def test_a_manifest_has_no_say_outside_its_folder(tmp_path):
    put(tmp_path, {"neighbour.txt": ""})
    put(tmp_path / "out", {MANIFEST: json.dumps({"format_version": 1, "crc32": {"../neighbour.txt": 0}})})
    publish(tmp_path / "out", study("first"))
    assert (tmp_path / "neighbour.txt").exists()


def test_results_of_a_later_format_are_left_alone(tmp_path):
    put(tmp_path, {MANIFEST: json.dumps({"format_version": 2, "crc32": {}})})
    with pytest.raises(Refusal, match="format 2"):
        publish(tmp_path, study("first"))


def test_a_killed_run_leaves_no_result_and_the_next_run_clears_up(tmp_path):
    publish(tmp_path, study("first"))
    killed = (
        "import os, pathlib, sys; from cardiac4d.results.folder import results_folder\n"
        "with results_folder(pathlib.Path(sys.argv[1])) as staging:\n"
        "    (staging / 'report.html').write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", killed, tmp_path]).returncode == 9
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["previous-results"]
    publish(tmp_path, study("third"))
    assert contents(tmp_path) == study("third")


@pytest.mark.parametrize("moves", range(10))
def test_wherever_the_moves_are_cut_short_the_folder_is_whole_or_has_no_measurements(tmp_path, monkeypatch, moves):
    publish(tmp_path, study("first"))
    rename, calls = Path.replace, count()

    def rename_until_cut(source, target):
        if next(calls) == moves:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", rename_until_cut)
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, study("second"))
    assert contents(tmp_path) == study("first") or not (tmp_path / "measurements.json").exists()
    publish(tmp_path, study("third", frames=1))
    assert {name: text for name, text in contents(tmp_path).items() if "previous" not in name} == study("third", 1)


@pytest.mark.parametrize(
    "first",
    [study("first", patient=2), study("first", edits=["Redrawn."]), study("first", patient=None)],
    ids=["another patient", "edited", "input unknown"],
)
def test_results_that_the_new_ones_do_not_supersede_are_kept_for_good(tmp_path, caplog, first):
    publish(tmp_path, first)
    publish(tmp_path, study("second"))
    assert "kept in previous-results." in caplog.text
    publish(tmp_path, study("third", patient=3))
    fail(tmp_path)
    publish(tmp_path, study("fourth", patient=3))
    assert contents(tmp_path / "previous-results") == first
    assert contents(tmp_path / "previous-results-2") == study("second")
    assert not (tmp_path / "previous-results-3").exists()
    assert (tmp_path / "report.html").read_text() == "fourth"


def test_a_second_run_into_a_busy_folder_says_so_and_spoils_nothing(tmp_path):
    with results_folder(tmp_path) as staging:
        put(staging, study("first"))
        for _ in range(2):
            with pytest.raises(Refusal, match="Another run is writing"):
                publish(tmp_path, study("second"))
    assert contents(tmp_path) == study("first")


def test_results_save_on_a_drive_where_macos_keeps_a_sidecar_with_each_file(tmp_path, monkeypatch):
    def sidecar(path):
        return path.with_name(f"._{path.name}")

    def with_sidecars(method):
        def call(path, *others, **options):
            if os.path.exists(sidecar(path)):
                method(sidecar(path), *map(sidecar, others), **options)
            return method(path, *others, **options)

        return call

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, with_sidecars(getattr(Path, name)))
    for run in ("first", "second"):
        files = study(run) | {"mask/a_slice001time001.png": run}
        files |= {sidecar(Path(name)).as_posix(): "attributes" for name in files}
        publish(tmp_path, files)
        assert contents(tmp_path) == files


def test_a_folder_is_writable_only_if_a_write_succeeds(tmp_path, monkeypatch):
    assert is_writable(tmp_path) and list(tmp_path.iterdir()) == []
    monkeypatch.setattr(os, "access", lambda *_: True)
    monkeypatch.setattr(Path, "mkdir", Mock(side_effect=PermissionError))
    assert not is_writable(tmp_path)
