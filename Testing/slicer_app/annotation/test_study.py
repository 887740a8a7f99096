import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.progress import no_progress
from cardiac4d.slicer_app.annotation import study as study_module
from cardiac4d.slicer_app.annotation.preview import section
from cardiac4d.slicer_app.annotation.sketch import Sketch
from cardiac4d.slicer_app.annotation.study import EchoStudy, case_at
from cardiac4d.slicer_app.jobs import cut as cut_job


@pytest.fixture
def cut(tmp_path):
    def cut_about(study, apex, base):
        picker, job = study.picker(), Path(tempfile.mkdtemp(dir=tmp_path))
        picker.clear()
        for end in (apex, base):
            picker.press(end)
            picker.release()
        cut_job(job, no_progress, **study.prepare_cut(picker, job))
        return study.take_cut(job)

    return cut_about


@pytest.fixture
def a_study(a_fetus, tmp_path, cut):
    study = EchoStudy.of_volume("Zoë: 21w", a_fetus.sequence, tmp_path, [])
    cut(study, a_fetus.apex, a_fetus.base)
    return study


def test_a_volume_finds_its_own_case_and_not_that_of_another_with_its_name(a_study, a_fetus, tmp_path):
    volume = a_fetus.sequence
    assert EchoStudy.of_volume(a_study.name, volume, tmp_path / "home", [tmp_path]).folder == a_study.folder
    other = EchoStudy.of_volume(a_study.name, replace(volume, voxels=volume.voxels[::-1]), tmp_path, [], a_study)
    assert other.editor is None
    assert other.folder == tmp_path / "Zoë_21w_radial_2"


def test_a_case_opened_alone_gets_its_axis_back_with_its_volume(a_study, a_fetus, tmp_path):
    alone = EchoStudy.of_case(case_at(a_study.folder / "Zoë_21w_info.cfg"))
    with pytest.raises(Refusal, match="open the volume"):
        alone.picker()
    picker = EchoStudy.of_volume("renamed", a_fetus.sequence, tmp_path, [], alone).picker()
    assert np.abs(np.array(picker.ends) - [a_fetus.apex, a_fetus.base]).max() < 0.2


@pytest.mark.parametrize("upside_down", [False, True])
def test_contours_stay_on_the_wall_when_the_axis_is_corrected(a_study, a_fetus, cut, files_of, upside_down):
    old = a_study.editor.annotation
    for index in (0, 9, 18, 27):
        old.put((0, index), Sketch.traced(section(a_fetus.heart, old.grid, index), old.grid, borders=index == 9))
    old.put((1, 3), Sketch((np.array([(-5.0, 8), (-5, 0)]),), 2.0, finished=False))
    old.mark(0, 1)
    volume_ml, before = a_study.editor.previews.preview(0).cavity_ml, sorted(files_of(old.folder).values())

    ends = a_fetus.apex + 2.5 * old.grid.to_lps[:3, 0], a_fetus.base + old.grid.to_lps[:3, 1]
    aside = cut(a_study, *ends[:: -1 if upside_down else 1])
    new = a_study.editor.annotation
    assert sorted(files_of(aside).values()) == before
    assert (new.case.drawn == old.case.drawn).all()
    assert (new.phases, new.unfinished) == ((0, 1), [(1, 33 if upside_down else 3)])
    assert new.sketch((0, 27 if upside_down else 9)).has_borders
    assert a_study.editor.previews.preview(0).cavity_ml == pytest.approx(volume_ml, rel=0.02)
    for index in (0, 9, 18, 27):
        truth = section(a_fetus.heart, new.grid, index)
        assert (new.masks[0, index] != truth).sum() < 0.08 * np.count_nonzero(truth)


def test_correcting_the_axis_again_and_again_does_not_shrink_the_ventricle(a_study, a_fetus, cut):
    first = a_study.editor.annotation
    for index in (0, 9, 18, 27):
        first.put((0, index), Sketch.traced(section(a_fetus.heart, first.grid, index), first.grid, borders=False))
    volume_ml = a_study.editor.previews.preview(0).cavity_ml
    for shift in ((2, 0), (0, 1.5), (-1, 0), (0, 0)):
        cut(a_study, a_fetus.apex + first.grid.to_lps[:3, :2] @ shift, a_fetus.base)
    assert a_study.editor.previews.preview(0).cavity_ml == pytest.approx(volume_ml, rel=0.02)


def test_a_folder_that_cannot_be_written_is_named(a_fetus, cut, tmp_path):
    (tmp_path / "file").touch()
    study = EchoStudy.of_volume("a", a_fetus.sequence, tmp_path / "file", [])
    with pytest.raises(Refusal, match="cannot be saved in"):
        cut(study, a_fetus.apex, a_fetus.base)
    assert study.editor is None


def test_of_two_copies_a_volume_goes_on_with_the_one_that_was_changed_last(a_study, a_fetus, tmp_path):
    first = a_study.folder
    a_study.save_in(tmp_path / "copy")
    for older, newer in ((first, a_study.folder), (a_study.folder, first)):
        for folder, seconds in ((older, 1e9), (newer, 2e9)):
            os.utime(next(folder.glob("*.cfg")), (seconds, seconds))
        assert EchoStudy.of_volume(a_study.name, a_fetus.sequence, tmp_path, [tmp_path / "copy"]).folder == newer


@pytest.mark.parametrize("failing", ["reading the new case", "the last rename"])
def test_an_axis_correction_that_fails_half_way_changes_nothing(a_study, a_fetus, cut, files_of, monkeypatch, failing):
    editor, rename = a_study.editor, Path.rename
    editor.annotation.put(
        (0, 0), Sketch.traced(section(a_fetus.heart, editor.annotation.grid, 0), editor.annotation.grid)
    )
    before = files_of(a_study.folder)

    def fail(*arguments):
        raise OSError(5, "Input/output error")

    if failing == "reading the new case":
        monkeypatch.setattr(study_module, "Annotation", fail)
    else:
        monkeypatch.setattr(Path, "rename", lambda path, to: (fail if path.suffix == ".new" else rename)(path, to))
    with pytest.raises((Refusal, OSError), match="Input/output"):
        cut(a_study, a_fetus.apex + 1, a_fetus.base)
    assert a_study.editor is editor
    assert files_of(a_study.folder) == before
    assert [*a_study.folder.parent.glob("*_radial*")] == [a_study.folder]
