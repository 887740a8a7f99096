from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.io.nifti import write_nifti


@pytest.fixture
def ras(a_cine):
    return np.diag([-1, -1, 1, 1]) @ a_cine.index_to_lps


@pytest.fixture
def read(a_cine, ras, tmp_path):
    """Saves the cine with this header, as another program might, and reads it."""

    def save_and_read(sform=ras, qform=None, size=a_cine.spacing_mm, step=1, units=("mm", None), data=a_cine.voxels.T):
        image = nibabel.Nifti1Image(data, None)
        image.header.set_qform(qform)
        image.header.set_sform(sform)
        image.header["pixdim"][1:5] = [*size, step]
        image.header.set_xyzt_units(*units)
        image.to_filename(tmp_path / "cine.nii")
        return read_cine(tmp_path / "cine.nii")

    return save_and_read


def itk_position(path, index):
    return sitk.ReadImage(path).TransformIndexToPhysicalPoint((*index, 0))[:3]


@pytest.mark.parametrize("name", ["cine.nii", "cœur 心臓.nii.gz"])
def test_a_written_cine_reads_back(a_cine, tmp_path, assert_same, name):
    write_nifti(replace(a_cine, times_ms=a_cine.times_ms + 20), tmp_path / name)
    sequence = read_cine(tmp_path / name)
    assert_same(sequence)
    assert sequence.times_ms == pytest.approx(a_cine.times_ms + 20)
    assert (sequence.kind, sequence.warnings) == ("nifti", ())


@pytest.mark.parametrize("handedness", [1, -1])
def test_itk_reads_written_labels_in_their_type_and_place(a_cine, tmp_path, handedness):
    labels, matrix = (a_cine.voxels % 4).astype(np.uint8), a_cine.index_to_lps * [1, 1, handedness, 1]
    path = tmp_path / "labels.nii.gz"
    write_nifti(replace(a_cine, voxels=labels, index_to_lps=matrix, times_ms=None), path)
    found = sitk.GetArrayFromImage(sitk.ReadImage(path))
    assert found.dtype == np.uint8 and np.array_equal(found, labels)
    assert itk_position(path, (7, 11, 4)) == pytest.approx(matrix[:3] @ (7, 11, 4, 1), abs=1e-3)
    assert read_cine(path).times_ms is None


@pytest.mark.parametrize(("sform_shift", "qform_shift"), [(0, None), (None, 0), (0, 30), (None, None)])
def test_the_geometry_is_the_one_that_itk_chooses(read, ras, tmp_path, sform_shift, qform_shift):
    forms = [None if shift is None else ras + shift * np.eye(4, k=3) for shift in (sform_shift, qform_shift)]
    position = read(*forms).index_to_lps[:3] @ (7, 11, 4, 1)
    assert position == pytest.approx(itk_position(tmp_path / "cine.nii", (7, 11, 4)), abs=1e-3)


def test_the_choice_between_a_qform_and_a_sform_that_disagree_is_stated(read, ras):
    assert read(ras, ras).notes == ()
    assert "the qform was used" in read(ras, ras + 30 * np.eye(4, k=3)).notes[0]


def test_pixdim_gives_the_size_when_the_sform_has_unit_scale(read, ras, a_cine, assert_same):
    sequence = read(sform=ras / [*a_cine.spacing_mm, 1])
    assert_same(sequence)
    assert "taken from its pixdim" in sequence.notes[0] and not sequence.warnings


def test_the_sform_gives_the_size_when_pixdim_has_unit_scale(read, assert_same):
    sequence = read(size=(1, 1, 1))
    assert_same(sequence)
    assert "taken from its sform" in sequence.notes[0]


def test_axes_a_little_off_square_give_way_to_a_square_qform(read, ras, assert_same):
    sequence = read(sform=ras + 0.01 * np.roll(ras, 1, 1) * [0, 1, 0, 0], qform=ras)
    assert_same(sequence)
    assert "qform were used" in sequence.notes[0]


@pytest.mark.parametrize("axis", [1, 2])
def test_axes_a_little_off_square_are_made_square_where_there_is_no_qform(read, ras, assert_same, axis):
    ras[:, axis] += 0.02 * ras[:, 0]
    sequence = read(sform=ras)
    assert_same(sequence)
    assert "made square" in sequence.notes[0]


def test_a_true_shear_is_kept_and_can_be_written_for_itk(read, ras, a_cine, tmp_path):
    ras[:, 2] += 0.2 * ras[:, 0]
    sequence = read(sform=ras)
    assert abs(np.linalg.det(sequence.index_to_lps)) == pytest.approx(a_cine.spacing_mm.prod())
    assert "3.6 degrees off square, and were used as they are" in sequence.notes[0]
    write_nifti(sequence, tmp_path / "out.nii")
    np.testing.assert_allclose(sequence.index_to_lps, np.diag([-1, -1, 1, 1]) @ ras, atol=1e-3)
    assert itk_position(tmp_path / "out.nii", (0, 0, 0)) == pytest.approx(sequence.index_to_lps[:3, 3], abs=1e-3)


@pytest.mark.parametrize(("unit", "per_mm"), [("meter", 1e-3), ("micron", 1e3), (None, 1)])
def test_lengths_are_read_in_millimetres(read, ras, a_cine, assert_same, unit, per_mm):
    ras[:3] *= per_mm
    assert_same(read(sform=ras, size=a_cine.spacing_mm * per_mm, units=(unit, None)))


@pytest.mark.parametrize(("step", "unit"), [(0.04, "sec"), (40, "msec"), (40e3, "usec")])
def test_times_are_read_in_milliseconds(read, step, unit):
    assert read(step=step, units=("mm", unit)).times_ms == pytest.approx(40 * np.arange(8))


@pytest.mark.parametrize(("step", "unit"), [(40, None), (1, "sec"), (1, "msec"), (0, "sec"), (0.003, "sec")])
def test_placeholder_times_are_not_believed(read, step, unit):
    assert read(step=step, units=("mm", unit)).times_ms is None


def test_time_on_the_fifth_axis_is_still_time(read, a_cine, assert_same):
    assert_same(read(data=a_cine.voxels.T[:, :, :, None]))


def test_a_header_without_one_believable_size_is_refused(read, ras, a_cine):
    with pytest.raises(Refusal, match="two voxel sizes"):
        read(size=(2, 2, 8))
    with pytest.raises(Refusal, match="Voxels of 1 x 1 x 1 mm"):
        read(sform=np.eye(4), size=(1, 1, 1))
    with pytest.raises(Refusal, match="its unit"):
        read(sform=ras * [1e-3, 1e-3, 1e-3, 1], size=a_cine.spacing_mm / 1e3)


def test_an_odd_header_prints_nothing(read, capfd, caplog):
    read(size=(0, 0, 0))
    assert capfd.readouterr().err == caplog.text == ""


@pytest.mark.parametrize("name", ["cine.nii", "cine.nii.gz"])
@pytest.mark.parametrize("kept", [0, 0.005, 0.5, 0.9999])
def test_a_file_cut_short_is_refused(a_cine, tmp_path, name, kept):
    path = tmp_path / name
    write_nifti(a_cine, path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(Refusal, match="damaged or cut short"):
        read_cine(path)


@pytest.mark.parametrize(("size", "cause"), [(0, "damaged"), (100, "damaged"), (32767, "past the limit")])
def test_a_header_with_an_impossible_size_is_refused(a_cine, tmp_path, size, cause):
    path = tmp_path / "cine.nii"
    write_nifti(a_cine, path)
    data = path.read_bytes()
    path.write_bytes(data[:42] + np.full(4, size, np.int16).tobytes() + data[50:])
    with pytest.raises(Refusal, match=cause):
        read_cine(path)


def test_a_flipped_bit_in_a_compressed_file_is_refused(a_cine, tmp_path):
    path = tmp_path / "cine.nii.gz"
    write_nifti(a_cine, path)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(Refusal, match="damaged"):
        read_cine(path)
