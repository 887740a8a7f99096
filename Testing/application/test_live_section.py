import json
import re
import sys
from pathlib import Path

import pytest

from cardiac4d.io.nifti import write_nifti
from cardiac4d.phantom.cmr import cmr_phantom

SCRIPT = Path(__file__).parent / "inside" / "live_section.py"
STEPS = re.findall(r"^def step_(\w+)", SCRIPT.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture(scope="module")
def failures(run_in_slicer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    write_nifti(cmr_phantom(frames=12, ef_percent=50).sequence, folder / "cine.nii")
    (folder / "python.json").write_text(json.dumps(sys.executable))
    return run_in_slicer(SCRIPT.name, folder)


@pytest.mark.parametrize("step", STEPS)
def test_in_the_application(failures, step):
    if failure := failures[f"step_{step}"]:
        pytest.fail(failure, pytrace=False)
