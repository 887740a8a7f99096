from dataclasses import replace

import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.nifti import write_nifti
from cardiac4d.io.study import read_study


@pytest.fixture
def folder(a_cine, tmp_path):
    """ED comes after ES, and the labels and the macOS twins are unreadable."""
    (tmp_path / "Info.cfg").write_text("ED: 8\nES: 4\nGroup: NOR\nNbFrame: 8\n")
    for number in (4, 8):
        write_nifti(replace(a_cine, voxels=a_cine.voxels[[number - 1]]), tmp_path / f"patient007_frame0{number}.nii.gz")
        (tmp_path / f"patient007_frame0{number}_gt.nii.gz").write_text("labels")
        (tmp_path / f"._patient007_frame0{number}.nii.gz").write_text("attributes")
    return tmp_path


def test_without_its_4d_file_a_folder_is_ed_and_then_es(folder, a_cine, assert_same):
    sequence = read_cine(folder)
    assert_same(sequence, replace(a_cine, voxels=a_cine.voxels[[7, 3]]))
    assert (sequence.kind, sequence.keyframes_only, sequence.times_ms) == ("acdc", True, None)


def test_the_4d_file_is_preferred(folder, a_cine, assert_same):
    write_nifti(a_cine, folder / "patient007_4d.nii.gz")
    sequence = read_cine(folder)
    assert_same(sequence)
    assert not sequence.keyframes_only


@pytest.mark.parametrize(("name", "cause"), [("Info.cfg", "no Info.cfg"), ("patient007_frame04.nii.gz", "ES, frame 4")])
def test_a_missing_file_is_named(folder, name, cause):
    (folder / name).unlink()
    with pytest.raises(Refusal, match=cause):
        read_cine(folder)


def test_two_patients_in_one_folder_are_refused(folder, a_cine):
    write_nifti(a_cine, folder / "patient008_4d.nii.gz")
    with pytest.raises(Refusal, match="several patients"):
        read_cine(folder)


@pytest.mark.parametrize("within", [".", "exam/series 7"])
@pytest.mark.parametrize("read", [read_cine, read_study])
def test_a_4d_file_that_strayed_into_a_dicom_folder_is_passed_over_with_a_note(a_cine, tmp_path, within, read):
    write_dicom(a_cine, tmp_path / within)
    write_nifti(replace(a_cine, voxels=a_cine.voxels[:3]), tmp_path / "x_4d.nii")
    sequence = read(tmp_path)
    assert (sequence.kind, sequence.frames) == ("dicom", a_cine.frames)
    assert "The DICOM images were read, and not a NIfTI file" in sequence.notes[-1]


def test_a_4d_file_among_other_files_needs_no_info_cfg(a_cine, tmp_path):
    write_nifti(a_cine, tmp_path / "x_4d.nii")
    (tmp_path / "notes.txt").write_text("no DICOM")
    assert read_cine(tmp_path).kind == "acdc"


def test_frames_on_different_grids_are_refused(folder, a_cine):
    write_nifti(replace(a_cine, voxels=a_cine.voxels[:1, 1:]), folder / "patient007_frame04.nii.gz")
    with pytest.raises(Refusal, match="one grid"):
        read_cine(folder)


@pytest.mark.parametrize(
    "info", ["ED: 1\nHeight: 184.5\nWeight: 95.0\n", "\ufeffheight\u00a0= 184,5\r\nWEIGHT: '95'\r\nGroup: é\r\n"]
)
def test_height_and_weight_come_from_info_cfg_however_it_was_typed(a_cine, tmp_path, info):
    write_nifti(a_cine, tmp_path / "patient001_4d.nii.gz")
    (tmp_path / "Info.cfg").write_bytes(info.encode())
    sequence = read_cine(tmp_path)
    assert (sequence.height_cm, sequence.weight_kg) == (184.5, 95)


@pytest.mark.parametrize(
    "info",
    [
        "Height: 1,78 m\nWeight: 170 lb",
        "Height: 5'10\"\nWeight: 12 st 2 lb",
        "Height: 5 ft 10\nWeight: 170lbs.",
        "Height (in): 70\nWeight_lb = 170",
        "# Height: 100\nHeight: 1778 mm\nWeight: 77100 g # before the scan",
    ],
)
def test_units_of_height_and_weight_are_converted(a_cine, tmp_path, info):
    write_nifti(a_cine, tmp_path / "patient001_4d.nii.gz")
    (tmp_path / "Info.cfg").write_text(info)
    sequence = read_cine(tmp_path)
    assert (sequence.height_cm, sequence.weight_kg) == pytest.approx((177.8, 77.1), abs=0.25)


def test_an_unknown_unit_is_named_and_not_guessed(a_cine, tmp_path):
    write_nifti(a_cine, tmp_path / "patient001_4d.nii.gz")
    (tmp_path / "Info.cfg").write_text("Weight: 150 jin")
    sequence = read_cine(tmp_path)
    assert sequence.weight_kg is None and "weight in Info.cfg was not understood" in sequence.warnings[0]
