import nibabel
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.io.nifti import read_nifti, write_nifti
from cardiac4d.io.plain_nifti import read_plain_nifti


def scaled(image):
    image.header.set_slope_inter(0.5, 3)


def qform_only(image):
    image.set_sform(None, 0)


def no_geometry(image):
    image.set_sform(None, 0)
    image.set_qform(None, 0)


def unit_sform(image):
    image.header.set_sform(image.affine / [*image.header.get_zooms()[:3], 1], 1)


def unit_pixdim(image):
    image.header["pixdim"][1:4] = 1


def in_metres(image):
    image.header.set_xyzt_units("meter", "sec")


def changed(cine, change, path):
    write_nifti(cine, path)
    image = nibabel.load(path)
    change(image)
    image.header["vox_offset"] = 352
    path.write_bytes(image.header.binaryblock + path.read_bytes()[348:])
    return path


@pytest.mark.parametrize("change", [id, scaled, qform_only, no_geometry])
def test_a_plain_file_is_read_as_nibabel_reads_it(a_cine, assert_same, tmp_path, change):
    path = changed(a_cine, change, tmp_path / "é.nii")
    assert_same(read_plain_nifti(path), read_nifti(path))
    assert read_plain_nifti(path).times_ms == pytest.approx(a_cine.times_ms)


@pytest.mark.parametrize("change", [unit_sform, unit_pixdim, in_metres])
def test_an_odd_header_is_left_to_nibabel(a_cine, tmp_path, change):
    assert read_plain_nifti(changed(a_cine, change, tmp_path / "a.nii")) is None


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_file_that_is_cut_short_is_refused(a_cine, tmp_path, name):
    write_nifti(a_cine, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(Refusal, match="cut short"):
        read_plain_nifti(path)
