import pytest

from cardiac4d.io.dicom import write_dicom
from cardiac4d.phantom.cmr import cmr_phantom

SCRIPT = "correcting.py"


@pytest.fixture(scope="module")
def failures(run_in_slicer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("correcting")
    write_dicom(cmr_phantom(frames=6).sequence, folder / "study")
    return run_in_slicer(SCRIPT, folder)


@pytest.mark.steps_of(SCRIPT)
def test_in_the_application(failures, step):
    if failure := failures[step]:
        pytest.fail(failure, pytrace=False)
