from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d.core.errors import Refusal
from cardiac4d.io.echo import read_echo
from cardiac4d.io.nifti import write_nifti


@pytest.fixture(scope="module")
def echo(a_small_echo):
    """Six frames of a beat of 360 ms, in oblong voxels."""
    sequence = a_small_echo.sequence
    matrix = sequence.index_to_lps * (0.1, 0.2, 1, 1)
    return replace(sequence, voxels=sequence.voxels[[0, 1] * 3], index_to_lps=matrix, times_ms=np.arange(6) * 60.0)


def test_a_4d_nifti_is_read_with_its_times(echo, assert_same, tmp_path):
    write_nifti(echo, tmp_path / "echo.nii.gz")
    sequence = read_echo(tmp_path / "echo.nii.gz")
    assert_same(sequence, echo)
    assert sequence.times_ms == pytest.approx(echo.times_ms)


@pytest.mark.parametrize(("unit", "mm"), [("meter", 1e3), ("micron", 1e-3)])
def test_a_3d_nifti_in_another_unit_is_one_frame_in_millimetres(echo, assert_same, tmp_path, unit, mm):
    image = nibabel.Nifti1Image(echo.voxels[0].T, np.diag([-1 / mm, -1 / mm, 1 / mm, 1]) @ echo.index_to_lps)
    image.header.set_xyzt_units(unit)
    image.to_filename(tmp_path / "echo.nii")
    assert_same(read_echo(tmp_path / "echo.nii"), replace(echo, voxels=echo.voxels[:1]))


def test_a_3d_nrrd_is_one_frame(echo, assert_same, tmp_path):
    image = sitk.GetImageFromArray(echo.voxels[0])
    image.SetSpacing(echo.spacing_mm)
    image.SetOrigin(echo.index_to_lps[:3, 3])
    sitk.WriteImage(image, tmp_path / "echo.nrrd")
    assert_same(read_echo(tmp_path / "echo.nrrd"), replace(echo, voxels=echo.voxels[:1]))


def test_a_size_that_may_be_a_placeholder_is_warned_of(echo, tmp_path):
    write_nifti(replace(echo, index_to_lps=np.eye(4)), tmp_path / "echo.nii")
    assert "1 mm cubes" in read_echo(tmp_path / "echo.nii").warnings[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda echo: replace(echo, voxels=echo.voxels[:, :1]), "only 1 slices deep"),
        (
            lambda echo: replace(echo, voxels=echo.voxels * np.uint8([1, 1, 0, 1, 1, 1])[:, None, None, None]),
            "2 is blank",
        ),
        (lambda echo: replace(echo, voxels=np.where(echo.voxels > 150, np.nan, 1.0)), "not finite"),
        (lambda echo: replace(echo, index_to_lps=np.diag([2e-4, 2e-4, 5e-4, 1])), "its unit"),
    ],
)
def test_what_cannot_be_an_echo_is_refused(echo, tmp_path, spoil, message):
    write_nifti(spoil(echo), tmp_path / "echo.nii")
    with pytest.raises(Refusal, match=message):
        read_echo(tmp_path / "echo.nii")
