import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

from cardiac4d.core.errors import Refusal
from cardiac4d.echo import run_echo
from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.results.read import read_results


@pytest.fixture(scope="module")
def phantom():
    return echo_phantom(frames=2, pixels=128, voxels=32)


@pytest.fixture(scope="module")
def case(phantom):
    return phantom.case(slices=range(0, 36, 6))


@pytest.fixture
def a_case_folder(case, tmp_path):
    write_case(case, tmp_path / "case")
    return tmp_path / "case"


@pytest.fixture(scope="module")
def a_run(case, tmp_path_factory):
    folder = tmp_path_factory.mktemp("écho")
    write_case(case, folder)
    command = [sys.executable, "-X", "importtime", "-m", "cardiac4d", "echo", folder, "--out", folder / "results"]
    return folder / "results", subprocess.run(command, capture_output=True, text=True, check=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_measures_the_phantom_to_three_digits_without_torch(a_run, phantom):
    results, process = a_run
    document = json.loads((results / "measurements.json").read_text())
    lv = document["lv"]
    assert (lv["edv_ml"], lv["esv_ml"]) == pytest.approx(phantom.volumes_ml["lv"], rel=0.015)
    assert lv["ef_percent"] == pytest.approx(60, abs=0.7)
    assert lv["mass_g"] == pytest.approx(1.05 * phantom.volumes_ml["myo"][0], rel=0.03)
    assert (lv["gls_percent"], lv["gcs_percent"]) == pytest.approx((phantom.gls_percent, phantom.gcs_percent), abs=1.5)
    assert "rv" not in document
    assert document["timings_s"]["fit"] > 0
    assert document["warnings"] == []
    assert f" {lv['esv_ml']:.3f} ml" in process.stdout
    assert "torch" not in process.stderr


def test_the_meshes_lie_where_the_ventricle_is_in_the_patient(a_run, phantom):
    heart, _ = read_results(a_run[0])
    for key, true in phantom.heart.meshes.items():
        for extreme in (np.min, np.max):
            assert extreme(heart.meshes[key].points, axis=1) == pytest.approx(extreme(true.points, axis=1), abs=0.4)


def test_the_results_hold_every_mask_a_report_of_radial_slices_and_a_scene(a_run, case):
    results, _ = a_run
    assert len(list((results / "mask").iterdir())) == 2 * 37
    assert np.array_equal(Image.open(results / "mask" / "phantom_slice007time002.png"), case.masks[1, 6])
    report = (results / "report.html").read_text("utf-8")
    assert "Slice 18, 90°" in report
    assert report.count('<path class="myo"') == 2 * 6
    assert any(name.endswith(".mrml") for name in zipfile.ZipFile(results / "scene.mrb").namelist())


@pytest.mark.parametrize("from_memory", [False, True])
def test_the_cases_own_folder_is_refused_and_left_as_it_was(a_case_folder, case, from_memory):
    before = contents(a_case_folder)
    with pytest.raises(Refusal, match="give another folder"):
        run_echo(case if from_memory else a_case_folder, a_case_folder, scene=False)
    assert contents(a_case_folder) == before


def test_a_mask_corrected_in_the_results_is_not_replaced_by_the_next_run(case, tmp_path):
    for _ in range(2):
        run_echo(case, tmp_path, scene=False)
    Image.fromarray(case.masks[0, 0]).save(tmp_path / "mask" / "phantom_slice002time001.png")
    before = contents(tmp_path)
    with pytest.raises(Refusal, match="was made or changed outside"):
        run_echo(case, tmp_path, scene=False)
    assert contents(tmp_path) == before


def test_polishing_moves_the_mesh_a_little_and_is_recorded(case, tmp_path):
    plain = run_echo(case, tmp_path, scene=False).volumes_ml["myo"]
    polished = run_echo(case, tmp_path, polish_steps=1, scene=False).volumes_ml["myo"]
    assert 0 < np.abs(polished / plain - 1).max() < 0.02
    assert json.loads((tmp_path / "measurements.json").read_text())["options"]["polish_steps"] == 1
