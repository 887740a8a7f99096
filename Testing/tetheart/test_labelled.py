"""`cmr --labels` from end to end, with the shipped network on the phantom."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cardiac4d import analyse_cmr, load_result
from cardiac4d.cli.main import main
from cardiac4d.core.errors import Refusal
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.nifti import read_nifti, write_nifti
from cardiac4d.phantom.cmr import cmr_phantom

ED, ES = 0, 2


@pytest.fixture(scope="module")
def phantom():
    return cmr_phantom(frames=6, seed=2)


@pytest.fixture(scope="module")
def truth(phantom):
    return label_image(phantom.heart, phantom.sequence.index_to_lps, phantom.sequence.voxels.shape[1:])


@pytest.fixture(scope="module")
def first_results(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    analyse_cmr(phantom.sequence, folder, device="cpu", scene=False)
    return folder


@pytest.fixture
def out(first_results, tmp_path):
    return shutil.copytree(first_results, tmp_path / "out")


def widened(labels):
    return np.where(ndimage.binary_dilation(labels == 3, np.ones((1, 3, 3))) & (labels == 2), 3, labels)


def ef_percent(ed, es):
    return pytest.approx(100 * (1 - (es == 3).sum() / (ed == 3).sum()), abs=1.5)


def edits(folder):
    return json.loads((folder / "measurements.json").read_bytes())["edits"]


def test_one_frame_edited_in_the_results_folder_moves_the_cycle_and_the_file_is_kept(phantom, out, tmp_path, capsys):
    before, labels = load_result(out).measurements.volumes_ml["lv"], read_nifti(out / "labels.nii.gz")
    voxels = labels.voxels.copy()
    voxels[ES] = widened(voxels[ES])
    write_nifti(replace(labels, voxels=voxels), out / "labels.nii.gz")
    edited = (out / "labels.nii.gz").read_bytes()
    write_nifti(phantom.sequence, tmp_path / "cine.nii")

    main(["cmr", str(tmp_path / "cine.nii"), "--out", str(out), "--labels", str(out / "labels.nii.gz")])
    result, printed = load_result(out), capsys.readouterr()
    assert result.numbers["lv.ef_percent"] == ef_percent(voxels[ED], voxels[ES])
    assert (result.measurements.volumes_ml["lv"] > 1.03 * before)[[ES - 1, ES + 1]].all()
    assert (out / "labels_kept_1.nii.gz").read_bytes() == edited and "labels_kept_1" in printed.err
    (edit,) = edits(out)
    assert "in frame 2;" in edit and edit in printed.out
    assert "in frame 2;" in (out / "report.html").read_text(encoding="utf-8")
    given = read_nifti(out / "given_labels.nii.gz").voxels
    assert np.array_equal(given[ES], voxels[ES]) and not given[ED].any()


def test_our_own_labels_unedited_change_no_number(phantom, out):
    before = load_result(out).numbers
    again = analyse_cmr(phantom.sequence, out, labels=out / "labels.nii.gz", device="cpu", scene=False)
    assert again.numbers == pytest.approx(before, rel=1e-4)
    assert "unchanged" in edits(out)[0]


def test_the_api_takes_numpys_numbers_and_one_exports_name(phantom, truth, tmp_path):
    options = {"es_frame": np.int64(ES + 1), "height_cm": np.int64(170), "exports": "stl", "scene": False}
    result = analyse_cmr(phantom.sequence, tmp_path, labels={np.int64(ES): truth[ES]}, device="cpu", **options)
    assert result.measurements.es_frame == ES + 1 and "in frame 2;" in edits(tmp_path)[0]
    assert list((tmp_path / "stl").iterdir())


def test_a_refused_run_leaves_the_labels_where_they_were(phantom, out):
    labels = (out / "labels.nii.gz").read_bytes()
    with pytest.raises(Refusal, match="no frame 9"):
        analyse_cmr(phantom.sequence, out, labels={9: out / "labels.nii.gz"}, device="cpu", scene=False)
    assert (out / "labels.nii.gz").read_bytes() == labels and not list(out.glob("*kept*"))


def test_ed_and_es_in_the_numbers_of_mnms_are_measured_even_where_another_frame_is_smaller():
    phantom = cmr_phantom(frames=12, seed=2)
    truth = label_image(phantom.heart, phantom.sequence.index_to_lps, phantom.sequence.voxels.shape[1:])
    labels, es = np.zeros_like(truth), (truth == 3).sum((1, 2, 3)).argmin() + 1
    labels[[ED, es]] = np.array([0, 3, 2, 1])[truth[[ED, es]]]
    result = analyse_cmr(phantom.sequence, labels=labels, device="cpu")
    assert result.measurements.es_frame == es != result.measurements.volumes_ml["lv"].argmin()
    assert result.numbers["lv.ef_percent"] == ef_percent(truth[ED], truth[es])


def test_labels_on_a_slice_that_a_breath_has_moved_are_followed(phantom, truth):
    voxels, labels = phantom.sequence.voxels[[ED, ES]], np.stack([truth[ED], widened(truth[ES])])
    for array in (voxels, labels):
        array[:, 4] = np.roll(array[:, 4], 9, 2)
    cine = replace(phantom.sequence, voxels=voxels, times_ms=None, keyframes_only=True)
    result = analyse_cmr(cine, labels=labels, device="cpu")
    meshed, given = label_image(result.heart, cine.index_to_lps, labels.shape[1:])[:, 4] == 3, labels[:, 4] == 3
    assert (meshed & given).sum() / (meshed | given).sum() > 0.9


def test_a_negative_that_the_network_cannot_read_is_measured_from_its_labels(phantom, truth):
    voxels = phantom.sequence.voxels[[ED, ES]]
    cine = replace(phantom.sequence, voxels=voxels.max() - voxels, times_ms=None, keyframes_only=True)
    with pytest.raises(Refusal):
        analyse_cmr(cine, device="cpu")
    result = analyse_cmr(cine, labels=truth[[ED, ES]], device="cpu")
    assert result.numbers["lv.ef_percent"] == ef_percent(truth[ED], truth[ES])
