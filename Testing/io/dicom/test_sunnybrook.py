"""The two real GE cines, rewritten in every form.

By default one cine is rewritten in the main lossless forms, and its voxels compared. With CARDIAC4D_ALL_FORMS=1 both go
through `cmr` in every form, which takes some minutes; add -s to see the figures.
"""

import copy
import os
import tarfile
from dataclasses import replace
from functools import cache
from itertools import groupby

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest

from cardiac4d.cmr import run_cmr
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.nifti import write_nifti

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")  # of the set's invalid UIDs and dates
all_forms = pytest.mark.skipif(not os.environ.get("CARDIAC4D_ALL_FORMS"), reason="slow; set CARDIAC4D_ALL_FORMS=1")
STUDIES = ["SCD0000101", "SCD0000301"]


@pytest.fixture(scope="module")
def study(real_data, tmp_path_factory):
    """Gives a study's cine as read, and its datasets by slice and then by phase."""

    @cache
    def unpacked(name):
        folder = tmp_path_factory.mktemp(name)
        with tarfile.open(real_data / "sunnybrook" / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        images = sorted(map(pydicom.dcmread, folder.rglob("*.dcm")), key=lambda i: (i.SliceLocation, i.TriggerTime))
        return read_cine(folder), [list(loop) for _, loop in groupby(images, lambda image: image.SliceLocation)]

    return lambda name: (unpacked(name)[0], copy.deepcopy(unpacked(name)[1]))


@pytest.fixture(scope="module")
def assert_same_figures(study, tmp_path_factory):
    from cardiac4d.tetheart.tracker import Tracker

    tracker = Tracker(device="cpu")

    def figures(source):
        lv = run_cmr(source, tmp_path_factory.mktemp("out"), tracker=tracker, scene=False).ventricles["lv"]
        return np.array([lv.edv_ml, lv.ef_percent])

    original = cache(lambda name: figures(study(name)[0]))

    def check(name, path):
        found = figures(path)
        print(f"EDV and EF {found.round(2)}, off by {(100 * found / original(name) - 100).round(3)} %")
        assert found == pytest.approx(original(name), rel=0.01)

    return check


def remapped(cine, voxels, indices):
    return replace(cine, voxels=voxels, index_to_lps=cine.index_to_lps @ np.array(indices))


def as_dicom(cine, folder):
    write_dicom(cine, folder)
    return folder


def as_nifti(cine, folder, sform=None):
    write_nifti(cine, folder / "cine.nii")
    if sform:
        image = nibabel.Nifti1Image.from_bytes((folder / "cine.nii").read_bytes())
        image.header.set_sform(sform(image.header.get_sform()))
        nibabel.Nifti1Image(image.dataobj, None, image.header).to_filename(folder / "cine.nii")
    return folder / "cine.nii"


def as_nrrd(cine, folder, axis):
    directions = np.insert(cine.index_to_lps[:3, :3].T, axis, np.nan, 0)
    header = {"space": "LPS", "space directions": directions, "space origin": cine.index_to_lps[:3, 3]}
    nrrd.write(str(folder / "cine.seq.nrrd"), np.moveaxis(cine.voxels.T, 3, axis), header | {"encoding": "raw"})
    return folder / "cine.seq.nrrd"


LAYOUTS = {
    "slices reversed": lambda cine, folder: as_nifti(
        remapped(cine, cine.voxels[:, ::-1], [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, cine.slices - 1], [0, 0, 0, 1]]),
        folder,
    ),
    "turned": lambda cine, folder: as_dicom(
        remapped(cine, np.rot90(cine.voxels, 1, (2, 3)), [[0, -1, 0, 255], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]),
        folder,
    ),
    "flipped": lambda cine, folder: as_dicom(
        remapped(cine, cine.voxels[..., ::-1], [[-1, 0, 0, 255], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]), folder
    ),
    "from mid-systole": lambda cine, folder: as_dicom(replace(cine, voxels=np.roll(cine.voxels, -4, 0)), folder),
    "unit sform": lambda cine, folder: as_nifti(cine, folder, lambda sform: sform / [*cine.spacing_mm, 1]),
    "off square": lambda cine, folder: as_nifti(
        cine, folder, lambda sform: sform + 0.01 * np.roll(sform, 1, 1) * [0, 1, 0, 0]
    ),
    "time first": lambda cine, folder: as_nrrd(cine, folder, 0),
    "time last": lambda cine, folder: as_nrrd(cine, folder, 3),
}


@pytest.mark.parametrize("name", ["whole exam", "Enhanced, one file", "zip of Enhanced", "JPEG lossless"])
def test_a_lossless_form_gives_the_same_voxels_in_the_same_place(study, make, assert_same, tmp_path, name):
    cine, stack = study("SCD0000301")
    assert_same(read_cine(make.forms[name](stack, tmp_path)), cine)


@all_forms
@pytest.mark.parametrize("name", STUDIES)
def test_every_dicom_form_gives_the_same_voxels_in_the_same_place(study, form, assert_same, tmp_path, name):
    cine, stack = study(name)
    assert_same(read_cine(form(stack, tmp_path)), cine)


@all_forms
@pytest.mark.parametrize("name", STUDIES)
def test_every_dicom_form_gives_edv_and_ef_within_a_percent(study, form, assert_same_figures, tmp_path, name):
    assert_same_figures(name, form(study(name)[1], tmp_path))


@all_forms
@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_edv_and_ef_within_a_percent(study, assert_same_figures, tmp_path, name, layout):
    assert_same_figures(name, LAYOUTS[layout](study(name)[0], tmp_path))


@all_forms
@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("lost", ["phase", pytest.param("slice", marks=pytest.mark.xfail(reason="its image is lost"))])
def test_a_gap_leaves_edv_and_ef_within_a_percent(study, make, assert_same_figures, tmp_path, name, lost):
    stack = study(name)[1]
    if lost == "phase":
        del stack[5][7]
    else:
        del stack[5]
    assert_same_figures(name, make.classic(stack, tmp_path))
