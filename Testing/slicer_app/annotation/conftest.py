import shutil
from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.editor import Editor
from cardiac4d.slicer_app.annotation.sketch import Sketch


@pytest.fixture(scope="session")
def a_fetus():
    return echo_phantom(frames=2, voxels=40, pixels=127, slices=13)


@pytest.fixture(scope="session")
def its_case(a_fetus):
    return a_fetus.case()


@pytest.fixture(scope="session")
def true_wall(its_case):
    return lambda place, borders=False: Sketch.traced(its_case.masks[place], its_case.grid, borders=borders)


@pytest.fixture(scope="session")
def written_cases(its_case, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    write_case(its_case, folder / "masked")
    blank = replace(its_case, masks=None, drawn=np.zeros_like(its_case.drawn), ed_frame=None, es_frame=None)
    write_case(blank, folder / "blank")
    return folder


@pytest.fixture
def a_masked_case(written_cases, tmp_path):
    """As another program would leave it."""
    return shutil.copytree(written_cases / "masked", tmp_path / "masked")


@pytest.fixture
def an_editor(written_cases, tmp_path):
    return Editor(Annotation(shutil.copytree(written_cases / "blank", tmp_path / "blank")))


@pytest.fixture
def click(an_editor):
    def click_at(*points):
        for point in points:
            an_editor.press(np.array(point), 0.4)
            an_editor.release()

    return click_at


@pytest.fixture
def files_of():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
