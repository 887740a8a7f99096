"""Seeded: however a cine is laid out, it is the same in the patient; however it is damaged, it is not misread."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from cardiac4d.cmr import run_cmr
from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.nifti import write_nifti
from cardiac4d.phantom.cmr import cmr_phantom

PLAIN_FORMS = ["shuffled numbers", "one series a slice", "Enhanced, one file", "Enhanced, one file a slice", "zip"]


def laid_out_anew(sequence, random):
    """Turned in the scanner, each axis flipped or not, rows for columns or not, and from another phase."""
    voxels, matrix = sequence.voxels, sequence.index_to_lps.copy()
    for axis in np.flatnonzero(random.random(3) < 0.5):
        matrix[:, 3] += (voxels.shape[3 - axis] - 1) * matrix[:, axis]
        matrix[:, axis] *= -1
        voxels = np.flip(voxels, 3 - axis)
    if random.random() < 0.5:
        voxels, matrix = voxels.swapaxes(2, 3), matrix[:, [1, 0, 2, 3]]
    turn, start = np.eye(4), int(random.integers(sequence.frames))
    turn[:3, :3] = Rotation.from_quat(random.normal(size=4)).as_matrix()
    return replace(sequence, voxels=np.roll(voxels, -start, 0), index_to_lps=turn @ matrix), turn, start


def written(sequence, name, make, folder):
    write_dicom(sequence, folder / "plain")
    (folder / "form").mkdir()
    return make.forms[name](make.loops_in(folder / "plain"), folder / "form")


@pytest.mark.parametrize("seed", range(15))
def test_any_orientation_slice_order_first_phase_and_file_order_is_the_same_in_the_patient(
    a_cine, make, tmp_path, seed
):
    laid_out, turn, start = laid_out_anew(a_cine, np.random.default_rng(seed))
    sequence = read_cine(written(laid_out, PLAIN_FORMS[seed % 5], make, tmp_path))
    indices = np.indices(sequence.voxels.shape[1:]).reshape(3, -1)
    to_original = np.linalg.inv(turn @ a_cine.index_to_lps) @ sequence.index_to_lps
    original = to_original[:3, :3] @ indices[::-1] + to_original[:3, 3:]
    assert np.abs(original - original.round()).max() < 1e-3 and original.min() > -0.5
    expected = np.roll(a_cine.voxels, -start, 0)[:, *original.round().astype(int)[::-1]]
    assert np.array_equal(sequence.voxels.reshape(8, -1), expected) and sequence.warnings == ()


def test_any_layout_gives_the_same_heart_with_end_diastole_found(make, tmp_path):
    from cardiac4d.tetheart.tracker import Tracker

    tracker, cine = Tracker(device="cpu"), cmr_phantom(frames=4, size=(96, 104), pixel_mm=2).sequence
    clean = run_cmr(cine, tmp_path / "clean", tracker=tracker, scene=False)
    for seed, name in [(1, "Enhanced, one file a slice"), (4, "zip")]:
        laid_out, _, start = laid_out_anew(cine, np.random.default_rng(seed))
        folder = tmp_path / str(seed)
        found = run_cmr(written(laid_out, name, make, folder), folder / "out", tracker=tracker, scene=False)
        assert (found.ed_frame + start) % 4 == clean.ed_frame
        lv, clean_lv = found.ventricles["lv"], clean.ventricles["lv"]
        assert (lv.edv_ml, lv.ef_percent) == pytest.approx((clean_lv.edv_ml, clean_lv.ef_percent), rel=0.01)


def outcome(path):
    try:
        return read_cine(path)
    except Refusal as refusal:
        assert str(refusal).endswith(".") and ": " in str(refusal) and "\n" not in str(refusal)
        return None


@pytest.fixture
def a_short_stack(stack):
    return [loop[::2] for loop in stack[:3]]


@pytest.mark.parametrize("name", ["Enhanced, one file", "Enhanced, JPEG lossless", "Enhanced, RLE", "zip"])
def test_a_study_in_one_file_that_is_cut_short_anywhere_is_refused(a_short_stack, make, tmp_path, name, capfd):
    path = make.forms[name](a_short_stack, tmp_path)
    data, random = path.read_bytes(), np.random.default_rng(0)
    for kept in [0, 132, *random.integers(3000, size=15), *random.integers(len(data) - 10, size=15), len(data) - 10]:
        path.write_bytes(data[:kept])
        assert outcome(path) is None, kept
    assert capfd.readouterr() == ("", "")


def test_one_file_of_many_that_is_cut_short_anywhere_is_refused_or_named(stack, make, a_cine, tmp_path):
    write_dicom(replace(a_cine, voxels=a_cine.voxels[:, :3]), tmp_path)
    path = tmp_path / "slice01_phase03.dcm"
    data = path.read_bytes()
    for kept in [*np.random.default_rng(0).integers(1200, size=25), len(data) - 1]:
        path.write_bytes(data[:kept])
        sequence = outcome(tmp_path)
        assert sequence is None or "Slice 1 lacks phase 3," in sequence.warnings[-1], kept


@pytest.mark.parametrize("name", ["zip", "cine.nii.gz"])
def test_a_changed_byte_under_a_checksum_is_never_read_quietly(a_short_stack, a_cine, make, tmp_path, name):
    path = make.forms[name](a_short_stack, tmp_path) if name == "zip" else tmp_path / name
    if name != "zip":
        write_nifti(a_cine, path)
    data, clean, random = path.read_bytes(), read_cine(path), np.random.default_rng(0)
    for at in random.integers(len(data), size=40):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :])
        sequence = outcome(path)
        assert sequence is None or sequence.warnings or np.array_equal(sequence.voxels, clean.voxels), at


def test_a_damaged_header_is_refused_or_read_but_never_crashes(a_short_stack, make, tmp_path, capfd):
    path = make.forms["Enhanced, one file"](a_short_stack, tmp_path)
    data, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for at in random.integers(128, data.index(b"\xe0\x7f\x10\0"), size=60):
        path.write_bytes(data[:at] + random.bytes(4) + data[at + 4 :])
        refused += outcome(path) is None
    assert refused > 20 and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
def test_a_damaged_jpeg_is_named_though_it_may_crash_the_decoder(a_short_stack, make, read, tmp_path, syntax, capfd):
    image = make.compressed(a_short_stack[1][1], syntax, tmp_path)
    image.PixelData = image.PixelData[:24] + bytes(40) + image.PixelData[64:]
    capfd.readouterr()
    with pytest.raises(Refusal, match="Image 11 of series 1 is damaged"):
        read(a_short_stack)
    assert capfd.readouterr() == ("", "")
