import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from cardiac4d.core.measurements import Choices
from cardiac4d.io.image_archive import save_images
from cardiac4d.measurements.measure import measure
from cardiac4d.radial.embedding import images_around
from cardiac4d.results.folder import results_folder
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.read import read_results
from cardiac4d.results.report.shown_slices import save_shown_slices
from cardiac4d.results.write import write_results
from cardiac4d.slicer_app.displays.analysis import Analysis, study_name
from cardiac4d.slicer_app.jobs import IMAGES, RESULTS


@pytest.fixture
def an_analysis(a_study, tmp_path):
    job = tmp_path / "job"
    with results_folder(job / RESULTS) as folder:
        write_results(folder, *a_study, Provenance("TetHeart", "CPU", {"name": "none", "sha256": "0"}, {}), {})
    save_images(a_study[0], job / IMAGES)
    analysis = Analysis.from_job(job)
    shutil.rmtree(job)
    return analysis


def test_an_analysis_outlives_its_jobs_folder(an_analysis, a_study, tmp_path):
    images, _, measurements = a_study
    assert np.array_equal(an_analysis.images.voxels, images.voxels)
    assert an_analysis.device == "CPU"
    folder = an_analysis.save(tmp_path, "Kept")
    assert [row.text for row in read_results(folder)[1].rows()] == [row.text for row in measurements.rows()]
    assert {"report.html", "scene.mrb"} < {path.name for path in folder.iterdir()}


def test_the_saved_results_follow_a_new_choice(an_analysis, a_study, tmp_path):
    choices = Choices(es_frame=3, height_cm=180, weight_kg=70)
    folder = an_analysis.with_choices(choices).save(tmp_path, "Edited")
    expected = measure(a_study[1], choices)
    assert [row.text for row in read_results(folder)[1].rows()] == [row.text for row in expected.rows()]
    assert all(edit in (folder / "report.html").read_text(encoding="utf-8") for edit in expected.edits)


def test_an_echos_report_is_remade_as_the_command_line_makes_it(a_small_echo, tmp_path):
    case, heart = a_small_echo.case(), a_small_echo.heart
    with results_folder(tmp_path / RESULTS) as folder:
        write_results(folder, case, heart, measure(heart), Provenance("Fit", "CPU", {}, {}, {}, ("Redrawn.",)), {})
    save_images(images_around(case, heart), tmp_path / IMAGES)
    save_shown_slices(case, tmp_path)
    analysis = Analysis.from_job(tmp_path)
    remade = analysis.with_choices(Choices(weight_kg=1)).with_choices(Choices())
    pages = [each.files["report.html"] for each in (analysis, remade)]
    first, second = (re.findall(rb"<image .*?>|<figcaption>Slice.*?<", page) for page in pages)
    assert first == second and len(second) == 6 * 3
    assert remade.files["report.html"].count(b"Redrawn.") == remade.files["measurements.json"].count(b"Redrawn.") == 1


def test_saving_makes_a_new_folder_in_the_chosen_one_whatever_the_name(an_analysis, tmp_path):
    assert [an_analysis.save(tmp_path, "../Zoë: 1").name for _ in range(2)] == [".._Zoë_ 1", ".._Zoë_ 1 (2)"]


@pytest.mark.parametrize("path", ["a/p.1", "a/p.1/DICOM", "p.1.nii.gz", "p.1.seq.nrrd"])
def test_a_study_is_named_after_its_file_or_folder(path):
    assert study_name(Path(path)) == "p.1"
