import os
import shutil
import sys
from dataclasses import replace

import pytest

from cardiac4d.batch.find import find_studies
from cardiac4d.core.errors import Refusal
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.feecho4d import write_case
from cardiac4d.io.nifti import write_nifti


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")


def found(folder):
    return {study.name: study.relative for study in find_studies(folder, folder / "out")}


@pytest.fixture(scope="module")
def a_tiny_cine(a_small_phantom):
    return replace(a_small_phantom.sequence, voxels=a_small_phantom.sequence.voxels[:2, :2], times_ms=None)


def test_every_form_is_found_once_at_any_depth(a_tiny_cine, a_small_echo, tmp_path):
    touch(
        tmp_path,
        *("a.nii.gz", "b.seq.nrrd", "c.ZIP", "d.mhd", "d.raw", "e.vol", "cut short.dcm"),
        *(f"training/patient001/patient001_{part}.nii.gz" for part in ("4d", "frame01", "frame01_gt", "frame09")),
        *("mnms/A0/A0_sa.nii.gz", "mnms/A0/A0_sa_gt.nii.gz", "fetus/video/time1.avi", "fetus/video/time2.avi"),
        *(
            "notes.txt",
            "._a.nii.gz",
            ".hidden/f.nii",
            "out/g.nii",
            "earlier/measurements.json",
            "earlier/labels.nii.gz",
        ),
    )
    write_case(a_small_echo.case(), tmp_path / "echo" / "case")
    for number in (1, 2):
        write_dicom(a_tiny_cine, tmp_path / "site" / f"p{number}" / "exam" / "series 1")
        (tmp_path / "frames").mkdir(exist_ok=True)
        write_nifti(replace(a_tiny_cine, voxels=a_tiny_cine.voxels[:1]), tmp_path / "frames" / f"t{number}.nii")
        (tmp_path / "cines").mkdir(exist_ok=True)
        write_nifti(a_tiny_cine, tmp_path / "cines" / f"p{number}_4d.nii")
    shutil.copytree(tmp_path / "site/p1/exam/series 1", tmp_path / "site/p1/exam/series 2")
    (tmp_path / "empty").mkdir()
    assert found(tmp_path) == {
        **{"a": "a.nii.gz", "b": "b.seq.nrrd", "c": "c.ZIP", "d": "d.mhd", "e": "e.vol", "cut short": "cut short.dcm"},
        **{"training_patient001": "training/patient001", "mnms_A0": "mnms/A0/A0_sa.nii.gz"},
        **{
            "site_p1": "site/p1",
            "site_p2": "site/p2",
            "cines_p1_4d": "cines/p1_4d.nii",
            "cines_p2_4d": "cines/p2_4d.nii",
        },
        **{"fetus": "fetus", "echo_case": "echo/case", "frames": "frames", "empty": "empty"},
    }


def test_folders_side_by_side_stay_apart_though_an_anonymiser_made_them_alike(a_tiny_cine, tmp_path):
    write_dicom(a_tiny_cine, tmp_path / "one")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    assert found(tmp_path) == {"one": "one", "two": "two"}
    assert found(tmp_path / "one") == {"one": "."}


def test_a_study_that_cannot_be_read_is_not_passed_over(tmp_path):
    touch(tmp_path, "site/p1/cine.nii", "site/p1/notes/a.txt", "site/p2/cine.nii", "site/p3/IM0001", "p4.tar.xz")
    assert list(found(tmp_path)) == ["p4", "site_p1", "site_p2", "site_p3"]


def test_no_two_studies_share_a_results_folder(tmp_path):
    touch(tmp_path, "a.nii", "A.nrrd", "a_b.nii", "a/b.nii", "a/c.nii", "cohort.csv.nii")
    assert len({name.lower() for name in found(tmp_path)} - {"cohort.csv"}) == 6


def test_a_folder_without_studies_is_refused(tmp_path):
    touch(tmp_path, "notes.txt")
    with pytest.raises(Refusal, match="holds no studies"):
        found(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems hold every name as Unicode")
def test_names_that_are_not_utf8_get_results_folders_that_are(tmp_path):
    for name in (b"J\xf6rg.nii", b"J\xfcrg.nii", b"M\xfcller.nii"):
        (tmp_path / os.fsdecode(name)).touch()
    first, second, third = (study.name for study in find_studies(tmp_path, tmp_path / "out"))
    assert first != second and first.startswith("J_rg-") and third == "M_ller"
