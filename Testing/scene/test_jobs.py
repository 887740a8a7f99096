"""Results on their way from the worker's jobs to a scene, and from a reopened scene to the jobs that write files."""

import json
import re
from dataclasses import replace

import av
import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import Choices
from cardiac4d.core.progress import no_progress
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.feecho4d import write_case
from cardiac4d.io.repair import repair_slices
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.results.read import load_result
from cardiac4d.results.report.page import write_report
from cardiac4d.results.save import save_result
from cardiac4d.scene.bundle import write_bundle
from cardiac4d.scene.views import shown_result
from cardiac4d.slicer_app import jobs


@pytest.fixture(scope="module")
def an_echos_result(a_small_echo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    write_case(a_small_echo.case(), folder / "case")
    jobs.echo(folder, no_progress, source=str(folder / "case"))
    return replace(load_result(folder / jobs.RESULT), edits=("Redrawn.",))


@pytest.fixture
def reopened(an_echos_result, a_scene, tmp_path):
    write_bundle(tmp_path / "saved.mrb", an_echos_result)
    assert a_scene.ReadFromMRB(str(tmp_path / "saved.mrb"))
    return shown_result(a_scene)


def test_a_reopened_scene_gives_the_report_that_the_run_gave(an_echos_result, reopened, tmp_path):
    save_result(reopened.result, tmp_path / jobs.GIVEN)
    jobs.report(tmp_path, no_progress)
    write_report(tmp_path / "first.html", an_echos_result)
    pages = [(tmp_path / name).read_text(encoding="utf-8") for name in ("first.html", jobs.REPORT)]
    first, second = (re.findall(r"<figcaption>.*?<|<td.*?</td>", page) for page in pages)
    assert first == second and len(second) > 6
    assert pages[1].count("Redrawn.") == 1


def test_a_reopened_scene_is_saved_and_exported_with_a_new_choice(reopened, tmp_path):
    reopened.choose(Choices(weight_kg=1))
    save_result(reopened.result, tmp_path / jobs.GIVEN)
    write_bundle(tmp_path / jobs.SCENE, reopened.result)
    jobs.write(tmp_path, no_progress, exports=["stl", "video"])

    saved = tmp_path / jobs.RESULT
    assert load_result(saved).numbers == pytest.approx(reopened.result.numbers, rel=1e-5)
    assert json.loads((saved / "measurements.json").read_bytes())["edits"] == [*reopened.result.all_edits]
    assert len(reopened.result.all_edits) == 2 and (saved / "scene.mrb").is_file()
    assert {path.name for path in saved.glob("stl/*")} == {"lv_ed.stl", "lv_es.stl", "myo_ed.stl", "myo_es.stl"}
    with av.open(str(saved / "beat.mp4")) as video:
        assert video.streams.video[0].frames >= reopened.result.heart.frames


def test_a_cine_with_a_repaired_slice_still_passes_for_its_files_and_another_patients_do_not(tmp_path):
    cine = cmr_phantom(frames=12, size=(56, 64), pixel_mm=3.0).sequence
    voxels = cine.voxels.copy()
    voxels[:, 5] = np.roll(voxels[:, 5], 6, axis=0)
    write_dicom(replace(cine, voxels=voxels), tmp_path)
    repaired = repair_slices(read_cine(tmp_path))
    assert not np.array_equal(repaired.voxels, voxels)
    jobs._check_unchanged(repaired)
    write_dicom(replace(cine, voxels=voxels // 2), tmp_path)
    with pytest.raises(Refusal, match="have changed"):
        jobs._check_unchanged(repaired)
