import tarfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.io.nifti import write_nifti


def with_value(voxels, where, value):
    voxels = voxels.astype(np.float32)
    voxels[where] = value
    return voxels


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda voxels: voxels[:1], "single frame"),
        (lambda voxels: voxels[:, :1], "single slice"),
        (lambda voxels: voxels * 0 + 7, "images are blank"),
        (lambda voxels: voxels[[0] * 8], "same image"),
        (lambda voxels: voxels.astype(np.complex64), "several values"),
        (lambda voxels: with_value(voxels, (1, 2, 3, 4), np.nan), "not finite"),
        (lambda voxels: with_value(voxels, (1, 2, 3, 4), -np.inf), "not finite"),
        (lambda voxels: with_value(voxels, 5, 0), "Slice 0 is blank in frame 5"),
        (lambda voxels: with_value(voxels, np.s_[:, 3], 0), "Slice 3 is blank"),
    ],
)
def test_images_that_cannot_be_measured_are_refused(a_cine, tmp_path, spoil, cause):
    write_nifti(replace(a_cine, voxels=spoil(a_cine.voxels)), tmp_path / "cine.nii")
    with pytest.raises(Refusal, match=cause):
        read_cine(tmp_path / "cine.nii")


def test_blank_slices_at_an_end_are_padding(a_cine, tmp_path, assert_same):
    padded = replace(a_cine, voxels=with_value(a_cine.voxels, np.s_[:, 5], 0))
    write_nifti(padded, tmp_path / "cine.nii")
    assert_same(read_cine(tmp_path / "cine.nii"), padded)


@pytest.mark.parametrize(
    ("stored", "offset", "read"),
    [("u2", 0, "i2"), ("i2", 0, "i2"), ("i8", 0, "i2"), ("f8", 0, "i2"), ("u2", 40000, "f4"), ("f8", 0.5, "f4")],
)
def test_voxels_come_unchanged_in_the_smallest_form_that_torch_takes(a_cine, tmp_path, stored, offset, read):
    values = a_cine.voxels.astype(stored) + offset
    write_nifti(replace(a_cine, voxels=values), tmp_path / "cine.nii")
    voxels = read_cine(tmp_path / "cine.nii").voxels
    assert voxels.dtype == read and voxels.flags.carray and np.array_equal(voxels, values)


def test_a_slice_spacing_that_was_lost_is_refused_even_where_the_pixel_size_was_kept(a_cine, tmp_path):
    write_nifti(replace(a_cine, index_to_lps=np.diag([1.4, 1.4, 1, 1])), tmp_path / "cine.nii")
    with pytest.raises(Refusal, match=r"1\.4 x 1\.4 x 1 mm"):
        read_cine(tmp_path / "cine.nii")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("nowhere", "does not exist"), ("exam.zip", "zip archive is damaged"), ("1.dcm", "whole folder")],
)
def test_other_paths_are_refused_with_a_remedy(tmp_path, name, cause):
    (tmp_path / "exam.zip").write_bytes(b"PK")
    (tmp_path / "1.dcm").write_bytes(b"")
    with pytest.raises(Refusal, match=cause):
        read_cine(tmp_path / name)


@pytest.mark.parametrize("study", ["acdc/training/patient001", "acdc/training/patient090", "mnms/A1D0Q7"])
def test_a_real_study_lies_on_the_grid_of_its_labels_as_itk_reads_them(real_data, study):
    sequence = read_cine(real_data / study)
    labels = sitk.ReadImage(next((real_data / study).glob("*_gt.nii.gz")))
    assert sequence.voxels.shape[:0:-1] == labels.GetSize()
    assert sequence.index_to_lps[:3] @ (70, 90, 5, 1) == pytest.approx(
        labels.TransformIndexToPhysicalPoint((70, 90, 5))
    )


def test_a_real_dicom_cine_with_invalid_uids_is_read_in_silence(real_data, tmp_path, capfd, recwarn):
    with tarfile.open(real_data / "sunnybrook" / "SCD0000301.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    sequence = read_cine(tmp_path)
    assert sequence.voxels.shape == (20, 10, 256, 256)
    assert sequence.spacing_mm == pytest.approx([1.289, 1.289, 8], abs=1e-3)
    assert sequence.times_ms[:3] == pytest.approx([10, 56, 102])
    assert (sequence.warnings, capfd.readouterr().err, len(recwarn)) == ((), "", 0)
