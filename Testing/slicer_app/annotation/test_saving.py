import errno
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from cardiac4d.core.errors import Refusal
from cardiac4d.io.feecho4d import read_case
from cardiac4d.slicer_app.annotation import store
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.editor import Editor

FIRST_MASK = "mask/phantom_slice001time001.png"


@pytest.fixture
def fill_the_disk(monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return lambda: monkeypatch.setattr(os, "fsync", no_space)


@pytest.mark.parametrize("borders", [False, True])
def test_a_contour_comes_back_point_for_point_and_its_mask_is_the_cases(an_editor, true_wall, borders):
    annotation, wall = an_editor.annotation, true_wall((1, 4), borders)
    annotation.put((1, 4), wall)
    again = Annotation(annotation.folder).sketch((1, 4))
    assert again.thickness_mm == wall.thickness_mm
    assert (np.concatenate(again.lines) == np.concatenate(wall.lines)).all()
    assert (read_case(annotation.folder).masks == annotation.masks).all()
    annotation.undo()
    assert read_case(annotation.folder).masks is None


def test_looking_at_another_programs_case_changes_no_file(a_masked_case, files_of):
    before, editor = files_of(a_masked_case), Editor(Annotation(a_masked_case))
    for _ in range(3):
        editor.press(editor.sketch.lines[0][0], 0.4)
        editor.drag(editor.sketch.lines[0][0] + 0.05, 0.4)
        editor.finish()
        editor.step(1, 1)
    editor.settle()
    assert files_of(a_masked_case) == before


def test_another_programs_mask_is_kept_and_undo_restores_its_pixels(a_masked_case, its_case):
    original, editor = (a_masked_case / FIRST_MASK).read_bytes(), Editor(Annotation(a_masked_case))
    editor.delete_contour()
    editor.copy(across_frames=False)
    editor.undo()
    editor.undo()
    assert (read_case(a_masked_case).masks == its_case.masks).all()
    assert [path.read_bytes() for path in (a_masked_case / store.ORIGINALS).iterdir()] == [original]


def test_a_mask_painted_on_elsewhere_wins_over_its_stored_points(an_editor, true_wall, its_case):
    an_editor.annotation.put((0, 0), true_wall((0, 0)))
    path, text = an_editor.annotation.folder / FIRST_MASK, PngInfo()
    with Image.open(path) as image:
        text.add_text(store.CHUNK, image.info[store.CHUNK])
    Image.fromarray(its_case.masks[1, 0]).save(path, pnginfo=text)
    reopened = Annotation(an_editor.annotation.folder)
    mask = reopened.sketch((0, 0)).mask(reopened.grid)
    assert (mask != its_case.masks[1, 0]).sum() < (mask != its_case.masks[0, 0]).sum() / 3


def test_a_later_format_is_refused(an_editor, true_wall, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(store, "VERSION", store.VERSION + 1)
        an_editor.annotation.put((0, 0), true_wall((0, 0)))
    with pytest.raises(Refusal, match="later Cardiac4D"):
        Annotation(an_editor.annotation.folder)


def test_marking_ed_and_es_keeps_the_rest_of_the_cfg(a_masked_case):
    cfg = a_masked_case / "phantom_info.cfg"
    rest = b"patient = Zo\xeb\r\n[spacing]\r\nx_mm = 0,3\r\ny_mm = 0,3\r\n[temporal]\r\n%bnote = mine\r\n"
    cfg.write_bytes(rest % b"ed_time: 1\r\n")
    Annotation(a_masked_case).mark(1, 0)
    assert cfg.read_bytes() == rest % b"ED_time = 2\r\nES_time = 1\r\n"


@pytest.mark.parametrize("remedy", ["make room", "go elsewhere"])
def test_a_full_disk_loses_nothing(an_editor, true_wall, fill_the_disk, monkeypatch, files_of, tmp_path, remedy):
    annotation = an_editor.annotation
    annotation.put((0, 0), true_wall((0, 0)))
    before = files_of(annotation.folder)
    fill_the_disk()
    annotation.put((0, 0), true_wall((0, 6)))
    annotation.put((1, 0), true_wall((1, 0)))
    annotation.mark(0, 1)
    assert annotation.save_error.errno == errno.ENOSPC
    assert files_of(annotation.folder) == before
    with pytest.raises(Refusal, match="not saved"):
        an_editor.settle()

    monkeypatch.undo()
    annotation.save() if remedy == "make room" else annotation.move_to(tmp_path / "elsewhere")
    reopened = Annotation(annotation.folder)
    assert annotation.save_error is None
    assert (reopened.masks == annotation.masks).all()
    assert reopened.phases == (0, 1)


def test_the_contours_outlive_a_folder_that_has_gone(a_masked_case, its_case, tmp_path):
    annotation = Annotation(a_masked_case)
    a_masked_case.rename(tmp_path / "unplugged")
    annotation.put((1, 2), annotation.sketch((1, 3)))
    assert annotation.save_error
    annotation.move_to(tmp_path / "elsewhere")
    rescued = read_case(tmp_path / "elsewhere")
    assert (rescued.masks == annotation.masks).all()
    assert rescued.pixel_mm == its_case.pixel_mm


def test_deleting_from_a_folder_that_has_gone_is_not_taken_for_saved(a_masked_case, tmp_path):
    annotation, unplugged = Annotation(a_masked_case), a_masked_case.rename(tmp_path / "unplugged")
    annotation.put((0, 0), None)
    assert annotation.save_error
    unplugged.rename(a_masked_case)
    annotation.save()
    assert not read_case(a_masked_case).drawn[0, 0]


def test_a_mask_that_was_painted_on_elsewhere_again_is_kept_again(a_masked_case, its_case):
    path, versions = a_masked_case / FIRST_MASK, []
    for index in (1, 2):
        Image.fromarray(its_case.masks[1, index]).save(path)
        versions.append(path.read_bytes())
        Annotation(a_masked_case).put((0, 0), None)
    assert sorted(path.read_bytes() for path in (a_masked_case / store.ORIGINALS).iterdir()) == sorted(versions)


def test_a_process_that_dies_in_mid_write_loses_only_that_change(an_editor, true_wall):
    annotation, wall = an_editor.annotation, true_wall((0, 0))
    annotation.put((0, 0), wall)
    script = """
import os, pathlib, sys
from cardiac4d.slicer_app.annotation.annotation import Annotation
annotation = Annotation(pathlib.Path(sys.argv[1]))
annotation.put((0, 1), annotation.sketch((0, 0)))
os.fsync = lambda descriptor: (os.ftruncate(descriptor, 50), os._exit(9))
annotation.put((0, 0), annotation.sketch((0, 0)).mirrored())
"""
    assert subprocess.run([sys.executable, "-c", script, annotation.folder]).returncode == 9
    reopened = Annotation(annotation.folder)
    assert reopened.drawn == [(0, 0), (0, 1)]
    assert all((reopened.sketch(place).lines[0] == wall.lines[0]).all() for place in reopened.drawn)
