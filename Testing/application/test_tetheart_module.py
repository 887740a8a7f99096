import json
import re
import venv
from pathlib import Path

import pytest

from cardiac4d.io.dicom import write_dicom
from cardiac4d.phantom.cmr import cmr_phantom

SCRIPT = Path(__file__).parent / "inside" / "tetheart_module.py"
STEPS = re.findall(r"^def step_(\w+)", SCRIPT.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture(scope="module")
def failures(run_in_slicer, write_images, tmp_path_factory):
    """The application is slow to start, so all the steps share one run of it."""
    folder = tmp_path_factory.mktemp("module")
    ef = {"first": 60, "second": 35}
    (folder / "ef.json").write_text(json.dumps(ef))
    write_dicom(cmr_phantom(frames=8, ef_percent=ef["first"]).sequence, folder / "Zoë Patient")
    (folder / "Zoë Patient" / "slice05_phase06.dcm").unlink()  # which earns a warning
    write_images(cmr_phantom(frames=8, ef_percent=ef["second"], turn_degrees=40).sequence, folder / "second.seq.nrrd")
    venv.create(folder / "bare")
    return run_in_slicer(SCRIPT.name, folder)


@pytest.mark.parametrize("step", STEPS)
def test_in_the_application(failures, step):
    if failure := failures[f"step_{step}"]:
        pytest.fail(failure, pytrace=False)
