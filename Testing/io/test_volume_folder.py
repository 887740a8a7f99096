import json
import os
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d.batch.find import find_studies
from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.cine import as_cine, read_cine
from cardiac4d.io.echo import read_echo, read_unchecked
from cardiac4d.io.nifti import write_nifti
from cardiac4d.io.study import is_droppable_folder, is_echo, read_study
from cardiac4d.io.volume_folder import is_split_study

ECHO = ImageSequence(np.random.default_rng(0).integers(0, 256, (11, 16, 17, 18), np.uint8), np.diag([0.3, 0.4, 0.5, 1]))


def write(path, frame=0, **changes):
    write_nifti(replace(ECHO, **{"voxels": ECHO.voxels[[frame]], **changes}), path)


@pytest.fixture
def folder(tmp_path):
    for frame in range(11):
        write(tmp_path / f"fœtus 7 t{frame + 1}.nii", frame)
    return tmp_path


def test_the_frames_are_in_numeric_order_whatever_lies_beside_them(folder, assert_same):
    for name in ("._fœtus 7 t1.nii", "._fœtus 7 t2.nii", "t1_gt.nii", "t5_gt.nii", "mean.nii", "notes.txt"):
        (folder / name).write_bytes(b"stray")
    sequence = read_echo(folder)
    assert_same(sequence, ECHO)
    assert sequence.times_ms is None and not sequence.warnings and is_split_study(folder)


def test_names_may_hold_both_the_frame_and_its_time(tmp_path, assert_same):
    for frame in range(11):
        write(tmp_path / f"frame{frame + 1}_{33 * frame}ms.nii", frame)
    assert_same(read_echo(tmp_path), ECHO)


def test_a_late_start_is_warned_of(folder):
    (folder / "fœtus 7 t1.nii").unlink()
    assert "numbered from 2" in read_echo(folder).warnings[0]


def test_a_cohort_of_4d_files_is_not_one_echo(tmp_path):
    for number in (1, 2):
        write_nifti(ECHO, tmp_path / f"patient{number}.nii.gz")
    assert not is_split_study(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "fœtus 7 t4.nii").unlink(), "after fœtus 7 t3.nii is missing"),
        (lambda folder: write(folder / "fœtus 8 t1.nii"), "do not give their order"),
        (lambda folder: write(folder / "fœtus 7 t01.nii"), "do not give their order"),
        (lambda folder: [write(folder / f"b{number}.nii") for number in (1, 2)], "several runs"),
        (lambda folder: write(folder / "fœtus 7 t4.nii", index_to_lps=np.diag([0.3, 0.4, 0.52, 1])), "t4.nii and"),
        (lambda folder: write(folder / "fœtus 7 t4.nii", voxels=ECHO.voxels), "t4.nii and"),
        (lambda folder: (folder / "fœtus 7 t4.nii").write_bytes(b"cut"), "t4.nii: .* damaged"),
    ],
)
def test_a_broken_run_is_refused_by_its_cause(folder, spoil, message):
    spoil(folder)
    with pytest.raises(Refusal, match=message):
        read_echo(folder)


def converted(path, voxels, index_to_lps, **sidecar):
    """As dcm2niix writes it, with the repetition time as the step."""
    image = nibabel.Nifti1Image(voxels.T, np.diag([-1, -1, 1, 1]) @ index_to_lps)
    image.header["descrip"], image.header["pixdim"][4] = b"TE=1.5;Time=0.000", 0.04
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(path)
    path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7")
    if sidecar:
        path.with_suffix(".json").write_text(json.dumps(sidecar))


def long_axis(cine, path):
    converted(path, cine.voxels[:, :1], cine.index_to_lps[:, [2, 0, 1, 3]] * [0.3, 1, 1, 1])


def a_file_a_slice(cine, folder, **sidecar):
    """The third axis is the thickness, and the names are not in the slices' order."""
    for index in range(cine.slices):
        to_stack = np.diag([1, 1, 0.8, 1])
        to_stack[2, 3] = index
        path = folder / f"cine_{7 + index * 5 % 6}001.nii"
        converted(path, cine.voxels[:, [index]], cine.index_to_lps @ to_stack, **sidecar)
    long_axis(cine, folder / "cine_2001.nii")
    for number in (1, 2):
        converted(folder / f"scout_{number}.nii", cine.voxels[0], np.eye(4))


def a_file_a_phase(cine, folder):
    for frame, voxels in enumerate(cine.voxels):
        converted(folder / f"sa_{frame + 1}.nii.gz", voxels, cine.index_to_lps)
        converted(folder / f"la_{frame + 1}.nii.gz", voxels[:1], cine.index_to_lps)


def a_file_a_trigger_time(cine, folder):
    for ms, voxels in zip(cine.times_ms, cine.voxels, strict=True):
        converted(folder / f"sa_301{f'_t{ms:.0f}' * bool(ms)}.nii", voxels, cine.index_to_lps, Modality="MR")


def one_file(cine, folder):
    for name in ("A1_sa.nii.gz", "A1_sa_gt.nii.gz"):
        converted(folder / name, cine.voxels, cine.index_to_lps)


def mnms2(cine, folder):
    converted(folder / "001_SA_CINE.nii.gz", cine.voxels, cine.index_to_lps)
    long_axis(cine, folder / "001_LA_CINE.nii.gz")
    for name in ("ED", "ES", "ED_gt"):
        converted(folder / f"001_SA_{name}.nii.gz", cine.voxels[0], cine.index_to_lps)


def metaimage(cine, folder):
    write_nifti(cine, folder / "cine.nii")
    sitk.WriteImage(sitk.ReadImage(folder / "cine.nii"), folder / "cine.mhd")
    (folder / "cine.nii").unlink()


@pytest.mark.parametrize("form", [a_file_a_slice, a_file_a_phase, a_file_a_trigger_time, one_file, mnms2, metaimage])
def test_a_converted_cine_is_one_study_for_every_command(a_cine, tmp_path, assert_same, form):
    (folder := tmp_path / "study").mkdir()
    form(a_cine, folder)
    if sys.platform == "linux":
        folder = folder.rename(tmp_path / os.fsdecode(b"caf\xe9"))
    (found,) = find_studies(tmp_path, tmp_path / "out")
    for sequence in (read_cine(folder), read_unchecked(folder), read_study(folder), read_study(found.path)):
        assert_same(sequence)
        assert not sequence.warnings and not is_echo(sequence)
    assert len(find_studies(folder, tmp_path / "out")) == 1
    assert is_droppable_folder(folder) or found.path.is_file()


def test_the_repetition_time_is_not_taken_for_the_time_between_frames(a_cine, tmp_path):
    a_file_a_slice(a_cine, tmp_path)
    assert read_cine(tmp_path).times_ms is None
    a_file_a_slice(a_cine, tmp_path, ImageType=["M", "RETRO"], ImageComments="RR 900 +/- 28", PatientWeight=70)
    sequence = read_cine(tmp_path)
    assert sequence.times_ms == pytest.approx(a_cine.times_ms) and (sequence.beat_ms, sequence.weight_kg) == (900, 70)


def test_a_missing_slice_file_is_named_and_leaves_no_gap(a_cine, tmp_path):
    a_file_a_slice(a_cine, tmp_path)
    (tmp_path / "cine_11001.nii").unlink()
    sequence = read_cine(tmp_path)
    assert sequence.slices == 6 and "Slice 2 is missing" in sequence.warnings[0]


def test_ed_and_es_alone_are_keyframes(a_cine, tmp_path):
    mnms2(a_cine, tmp_path)
    (tmp_path / "001_SA_CINE.nii.gz").unlink()
    converted(tmp_path / "001_SA_ES.nii.gz", a_cine.voxels[3], a_cine.index_to_lps)
    sequence = read_cine(tmp_path)
    assert sequence.keyframes_only and np.array_equal(sequence.voxels, a_cine.voxels[[0, 3]])


def test_several_4d_files_are_named(a_cine, tmp_path):
    for name in ("a.nii", "b.nii"):
        write_nifti(a_cine, tmp_path / name)
    with pytest.raises(Refusal, match=r"2 4D files, such as a\.nii, b\.nii"):
        read_cine(tmp_path)


@pytest.mark.parametrize("order", [(2, 0, 1), (1, 2, 0), (0, 2, 1), (2, 1, 0)])
def test_slices_on_another_axis_are_found_and_stay_in_place(a_cine, tmp_path, order):
    voxels = a_cine.voxels.T.transpose(*order, 3).T
    turned = replace(a_cine, voxels=voxels, index_to_lps=a_cine.index_to_lps[:, [*order, 3]])
    write_nifti(turned, tmp_path / "cine.nii")
    for sequence in (read_cine(tmp_path / "cine.nii"), read_study(tmp_path), as_cine(turned)):
        index = np.linalg.solve(sequence.index_to_lps, a_cine.index_to_lps @ (7, 11, 4, 1)).round().astype(int)
        assert sequence.slices == 6 and "was made the third" in sequence.notes[0]
        assert np.array_equal(sequence.voxels[:, index[2], index[1], index[0]], a_cine.voxels[:, 4, 11, 7])
