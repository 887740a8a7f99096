from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Doubt
from cardiac4d.core.heart import BY_A_STACK, SliceShifts
from cardiac4d.io.image_archive import save_images
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.results.folder import results_folder
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.write import write_results
from cardiac4d.slicer_app.jobs import IMAGES, RESULTS

SCRIPT = "result_panel.py"


@pytest.fixture(scope="module")
def failures(run_in_slicer, tmp_path_factory):
    """The panel is given a finished job of the phantom's true meshes, so that every number is known."""
    folder, phantom = tmp_path_factory.mktemp("panel"), cmr_phantom(size=(56, 64), pixel_mm=3.0)
    axis = phantom.heart.long_axis
    heights = np.arange(11) * 10 + (phantom.heart.meshes["lv"].points[0] @ axis).min()
    shifts = SliceShifts(axis, heights, np.outer(np.arange(11) == 4, 3 * np.cross(axis, (0, 0, 1))))
    heart = replace(phantom.heart, determined=BY_A_STACK, slice_shifts=shifts, warnings=(Doubt("A doubt.", ["rv"]),))
    with results_folder(folder / "job" / RESULTS) as results:
        measurements = measure(heart, header_size=(None, 80), beat_ms=900)
        write_results(results, phantom.sequence, heart, measurements, Provenance("TetHeart", "CPU", {}, {}), {})
    save_images(phantom.sequence, folder / "job" / IMAGES)
    return run_in_slicer(SCRIPT, folder)


@pytest.mark.steps_of(SCRIPT)
def test_in_the_application(failures, step):
    if failure := failures[step]:
        pytest.fail(failure, pytrace=False)
