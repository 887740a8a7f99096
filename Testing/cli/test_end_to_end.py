"""The commands with the shipped weights, against the phantom's truth."""

import csv
import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.cli.main import main
from cardiac4d.core.resources import weights_path
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.nifti import write_nifti
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.results.read import read_results


@pytest.fixture(scope="module")
def a_weak_heart():
    """Unlike the demo's in function, slice order, turn and starting phase."""
    return cmr_phantom(frames=8, ef_percent=35, base_first=True, turn_degrees=70, start_phase=0.25, seed=1)


def cmr(sequence, folder, *options):
    write_nifti(sequence, folder / "cine.nii")
    return main(["cmr", str(folder / "cine.nii"), "--out", str(folder / "out"), "--device", "cpu", *options])


def test_the_demo_measures_the_phantom_and_shows_the_truth_beside_it(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    out = tmp_path / "cmr"
    document = json.loads((out / "measurements.json").read_text())
    assert document["lv"]["ef_percent"] == pytest.approx(60, abs=5)
    assert document["rv"]["ef_percent"] == pytest.approx(56, abs=8)
    assert document["lv"]["edv_ml"] == pytest.approx(140, rel=0.1)
    assert document["rv"]["edv_ml"] == pytest.approx(150, rel=0.15)
    assert document["lv"]["mass_g"] == pytest.approx(123.9, rel=0.15)
    assert document["warnings"] == []
    shipped = weights_path("any").parent.glob("*.safetensors")
    assert document["weights"]["sha256"] in {hashlib.sha256(path.read_bytes()).hexdigest() for path in shipped}
    assert (out / "scene.mrb").is_file()

    measured = f"{document['lv']['ef_percent']:.1f}"
    assert ["LV ejection fraction", "%", measured, "60.0"] in csv.reader((out / "truth.csv").read_text().splitlines())
    assert f"LV ejection fraction {measured} 60.0 %" in " ".join(capsys.readouterr().out.split())

    _, *rows = csv.reader((tmp_path / "echo" / "truth.csv").read_text().splitlines())
    assert len(rows) == 16
    name, _, segment, true = rows.pop(10)
    assert (name, true) == ("LV thickest AHA segment", "") and int(segment) in range(1, 17)  # the wall is even
    for _, unit, measured, true in rows:
        tolerance = {"%": {"abs": 1}, "ml/s": {"rel": 0.08}}.get(unit, {"rel": 0.03})
        assert float(measured) == pytest.approx(float(true), **tolerance)


def test_a_weak_heart_is_found_with_its_phases_and_its_low_ejection_fraction(a_weak_heart, tmp_path):
    sequence, true_lv = a_weak_heart.sequence, a_weak_heart.volumes_ml["lv"]
    assert cmr(sequence, tmp_path) == 0
    heart, measurements = read_results(tmp_path / "out")
    assert true_lv[[measurements.ed_frame, measurements.es_frame]] == pytest.approx(
        (true_lv.max(), true_lv.min()), 0.05
    )
    assert measurements.ventricles["lv"].ef_percent == pytest.approx(100 * np.ptp(true_lv) / true_lv.max(), abs=5)
    found, true = (
        label_image(h, sequence.index_to_lps, sequence.voxels.shape[1:]) for h in (heart, a_weak_heart.heart)
    )
    for label, least_dice in ((3, 0.89), (2, 0.8), (1, 0.8)):
        overlap = ((found == label) & (true == label)).sum()
        assert 2 * overlap / ((found == label).sum() + (true == label).sum()) >= least_dice


def test_the_papers_path_alone_follows_the_beat_from_five_slices(a_weak_heart, tmp_path):
    true_lv = a_weak_heart.volumes_ml["lv"]
    assert cmr(a_weak_heart.sequence, tmp_path, "--slices", "5", "--no-refine") == 0
    document = json.loads((tmp_path / "out" / "measurements.json").read_text())
    assert document["options"] == {"slices": 5, "refine": False}
    assert document["lv"]["ef_percent"] == pytest.approx(100 * np.ptp(true_lv) / true_lv.max(), abs=10)


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda voxels: np.random.default_rng(0).integers(0, 600, voxels.shape, np.int16),
        lambda voxels: voxels[[0] * len(voxels)],
    ],
    ids=["blank", "noise", "still"],
)
def test_images_with_no_beating_heart_get_no_ejection_fraction(a_weak_heart, tmp_path, capsys, spoil):
    assert cmr(replace(a_weak_heart.sequence, voxels=spoil(a_weak_heart.sequence.voxels)), tmp_path) == 1
    assert capsys.readouterr().out == ""
    assert not (tmp_path / "out").exists()


def test_weights_that_are_not_there_are_named(a_weak_heart, tmp_path, capsys):
    assert cmr(a_weak_heart.sequence, tmp_path, "--weights", str(tmp_path / "mine.safetensors")) == 1
    assert "mine.safetensors" in capsys.readouterr().err
