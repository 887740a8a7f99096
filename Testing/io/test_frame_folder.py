from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.echo import is_echo_format, read_echo
from cardiac4d.io.nifti import write_nifti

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
    assert sequence.times_ms is None and not sequence.warnings and is_echo_format(folder)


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
    assert not is_echo_format(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "fœtus 7 t4.nii").unlink(), "after fœtus 7 t3.nii is missing"),
        (lambda folder: write(folder / "fœtus 8 t1.nii"), "do not give their order"),
        (lambda folder: write(folder / "fœtus 7 t01.nii"), "do not give their order"),
        (lambda folder: [write(folder / f"b{number}.nii") for number in (1, 2)], "several runs"),
        (lambda folder: write(folder / "fœtus 7 t4.nii", index_to_lps=np.diag([0.3, 0.4, 0.52, 1])), "t4.nii and"),
        (lambda folder: write(folder / "fœtus 7 t4.nii", voxels=ECHO.voxels), "t4.nii is not a single volume"),
        (lambda folder: (folder / "fœtus 7 t4.nii").write_bytes(b"cut"), "t4.nii: .* damaged"),
    ],
)
def test_a_broken_run_is_refused_by_its_cause(folder, spoil, message):
    spoil(folder)
    with pytest.raises(Refusal, match=message):
        read_echo(folder)
