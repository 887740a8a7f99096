import re
from pathlib import Path

import pytest

from cardiac4d.io.dicom import write_dicom
from cardiac4d.phantom.cmr import cmr_phantom

SCRIPT = Path(__file__).parent / "inside" / "correcting.py"
STEPS = re.findall(r"^def step_(\w+)", SCRIPT.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture(scope="module")
def failures(run_in_slicer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("correcting")
    write_dicom(cmr_phantom(frames=6).sequence, folder / "study")
    return run_in_slicer(SCRIPT.name, folder)


@pytest.mark.parametrize("step", STEPS)
def test_in_the_application(failures, step):
    if failure := failures[f"step_{step}"]:
        pytest.fail(failure, pytrace=False)
