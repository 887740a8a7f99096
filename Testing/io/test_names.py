"""Names that are not UTF-8, and the hidden twin that macOS leaves beside every file on other systems' drives."""

import os
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d.core.heart import BeatingMesh
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.feecho4d import read_case, write_case
from cardiac4d.io.nifti import write_nifti
from cardiac4d.io.vtp import read_vtp, write_vtp


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / (os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "café")).mkdir()
    return path


def add_twins(folder):
    for path in list(folder.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7" + bytes(4092))


def test_a_dicom_folder_is_read(a_cine, folder, assert_same):
    write_dicom(a_cine, folder / folder.name)
    add_twins(folder)
    assert_same(sequence := read_cine(folder))
    assert not sequence.warnings and not sequence.notes


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_a_header_finds_a_data_file_with_accents(a_cine, tmp_path, folder, assert_same, suffix):
    write_nifti(a_cine, tmp_path / "a.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nii"), tmp_path / f"heart{suffix}")
    (tmp_path / "heart.raw").rename(folder / "cœur.raw")
    header = (tmp_path / f"heart{suffix}").read_bytes().replace(b"heart.raw", "cœur.raw".encode())
    (folder / f"cœur{suffix}").write_bytes(header)
    add_twins(folder)
    assert_same(read_cine(folder))


def test_a_case_is_written_among_twins_and_read(folder):
    masks = np.uint8(np.random.default_rng(0).choice([0, 127, 255], (1, 3, 16, 16)))
    case = RadialCase(folder.name, masks, masks, np.ones((1, 3), bool), (0.25, 0.25))
    (folder / "mask").mkdir()
    for stray in ("._old_info.cfg", "mask/._old.png"):
        (folder / stray).touch()
    write_case(case, folder)
    add_twins(folder)
    assert np.array_equal(read_case(folder).masks, masks)


def test_a_mesh_reads_back(folder):
    mesh = BeatingMesh(np.eye(3)[None], np.array([[0, 1, 2]]))
    write_vtp(mesh, [folder / "lv.vtp"])
    assert np.array_equal(read_vtp([folder / "lv.vtp"]).points, mesh.points)
