"""With the extension and without it, Slicer loads files that are not ours in the same way."""

from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from cardiac4d.io.dicom import write_dicom

OURS = {"Cardiac4DImport", "FetalRadial", "TetHeartSlicer"}
SUFFIXES = "mrb seq.mrb mrml zip csv tsv txt json mrk.json fcsv ctbl vtk vtp vtu stl obj h5 tfm mat png avi vol dcm"
EXAMS = {
    "gated brain": {"SeriesDescription": "CSF cine gated", "BodyPartExamined": "BRAIN"},
    "functional": {"SeriesDescription": "fMRI PA", "ScanningSequence": "EP", "BodyPartExamined": ""},
    "gated CT": {"Modality": "CT"},
}


@pytest.fixture(scope="module")
def seen(run_in_slicer, a_small_phantom, write_images, tmp_path_factory):
    folder, cine = tmp_path_factory.mktemp("defaults"), a_small_phantom.sequence
    (files := folder / "files").mkdir()
    for suffix in SUFFIXES.split():
        (files / f"a.{suffix}").write_text("0")
    for suffix in ("nii", "nii.gz", "mha", "nrrd", "seg.nrrd"):
        sitk.WriteImage(sitk.GetImageFromArray(cine.voxels[0].astype(np.uint8)), files / f"a.{suffix}")
    write_images(cine, files / "a.seq.nrrd")
    nibabel.Nifti1Image(np.zeros((4, 4, 4, 1, 3), np.float32), np.eye(4)).to_filename(files / "field.nii")
    sitk.WriteImage(sitk.GetImageFromArray(np.zeros((4, 4, 4, 3)), isVector=True), files / "field.mha")
    for name, frames, step_s in (("functional", 20, 2), ("fast functional", 200, 1), ("diffusion", 7, 1)):
        series = nibabel.Nifti1Image(np.zeros((4, 4, 4, frames), np.int16), np.eye(4))
        series.header.set_zooms((1, 1, 1, step_s))
        series.to_filename(files / f"{name} series.nii.gz")
    (files / "diffusion series.bval").write_text("0 1000")
    for name, changes in EXAMS.items():
        write_dicom(replace(cine, voxels=cine.voxels[:, :4]), folder / "dicom" / name)
        for path in (folder / "dicom" / name).iterdir():
            dataset = pydicom.dcmread(path)
            dataset.update(changes)
            dataset.save_as(path)
    return [run_in_slicer("defaults.py", folder, with_module=installed) for installed in (False, True)]


def test_every_file_has_the_same_readers_in_the_same_order(seen):
    offered = {
        name: [*readers, *["Cardiac sequence"] * ("series.nii" in name)] for name, readers in seen[0]["readers"].items()
    }
    assert seen[1]["readers"] == offered
    assert seen[1]["readers"]["a.mrb"][0] == "MRB Slicer Data Bundle"


def test_slicers_modules_load_in_the_same_order(seen):
    assert {*seen[1]["modules"]} >= OURS
    assert [name for name in seen[1]["modules"] if name not in OURS] == seen[0]["modules"]


def test_other_exams_have_the_same_dicom_readers(seen):
    if not seen[0]["plugins"]:
        pytest.skip("this Slicer was built without DICOM support")
    assert seen[1]["plugins"] == seen[0]["plugins"]
