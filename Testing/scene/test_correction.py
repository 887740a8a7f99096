"""A frame as a segmentation and back, and what a saved scene keeps of a correction."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_erosion
from vtkmodules.util.numpy_support import vtk_to_numpy

from cardiac4d.cmr import correct_frame
from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BY_A_STACK
from cardiac4d.core.measurements import Choices
from cardiac4d.ending import finish
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.measurements.document import result_from_json, result_to_json
from cardiac4d.scene.bundle import write_bundle
from cardiac4d.scene.result import add_result
from cardiac4d.scene.views import shown_result
from cardiac4d.slicer_app.displays.correction import drawn_edit, drawn_labels, end_drawing, start_drawing
from cardiac4d.tetheart.correction import heart_of_labels


@pytest.fixture(scope="module")
def truth(a_study):
    images, heart = a_study.images, a_study.heart
    return label_image(heart, images.index_to_lps, images.voxels.shape[1:])


def voxels_of(result, key):
    image = result.drawing.GetBinaryLabelmapInternalRepresentation(key)
    return vtk_to_numpy(image.GetPointData().GetScalars())


def test_the_drawing_starts_as_the_contours_of_the_frame_on_show_and_leaves_nothing_behind(a_result, a_scene, truth):
    a_result.stop_at(2)
    nodes = a_scene.GetNumberOfNodes()
    start_drawing(a_result)
    frame, before, drawn = drawn_edit(a_result)
    assert frame == 2 and np.array_equal(before, truth[2]) and np.array_equal(drawn, before)
    assert not a_result.models["lv"].GetDisplayNode().GetVisibility2D()
    end_drawing(a_result)
    assert a_scene.GetNumberOfNodes() == nodes and a_result.models["lv"].GetDisplayNode().GetVisibility2D()


def test_an_edit_names_only_the_structure_and_the_slice_that_were_changed(a_result, truth):
    a_result.stop_at(0)
    start_drawing(a_result)
    index = (truth[0] == 1).sum((1, 2)).argmax()
    voxels_of(a_result, "rv").reshape(truth[0].shape)[index] = 0
    _, before, drawn = drawn_edit(a_result)
    changed = before != drawn
    assert np.flatnonzero(changed.any((1, 2))).tolist() == [index] and set(before[changed]) == {1}


def test_overlapping_segments_and_an_empty_drawing_are_refused(a_result):
    start_drawing(a_result)
    voxels_of(a_result, "rv")[:] = 1
    with pytest.raises(Refusal, match="Right ventricle overlaps"):
        drawn_labels(a_result)
    a_result.drawing.GetSegmentation().RemoveAllSegments()
    with pytest.raises(Refusal, match="empty"):
        drawn_labels(a_result)


def test_a_corrected_frame_opens_as_it_was_drawn_with_the_networks_contours_for_the_rest(a_scene, a_study, truth):
    given = truth[1] * (truth[1] > 1)
    result = add_result(a_scene, "Heart", replace(a_study, heart=replace(a_study.heart, given_labels={2: given})))
    result.stop_at(2)
    start_drawing(result)
    labels = drawn_labels(result)
    assert np.array_equal(labels * (labels > 1), given) and (labels == 1).sum() > 0.8 * (truth[2] == 1).sum()


def test_a_reopened_scene_has_its_corrections_choices_and_header(a_scene, a_study, result_of, truth, tmp_path):
    images, choices = replace(a_study.images, weight_kg=80, beat_ms=900), Choices(es_frame=3, height_cm=180)
    heart = replace(a_study.heart, determined=BY_A_STACK, given_labels={2: truth[1]})
    write_bundle(tmp_path / "scene.mrb", result_of(images, heart, choices))
    assert a_scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    nodes = shown_result(a_scene)
    nodes.stop_at(0)
    start_drawing(nodes)

    held, (_, before, drawn) = nodes.result, drawn_edit(nodes)
    assert np.array_equal(before, drawn) and held.measurements.choices == choices
    assert [*held.heart.given_labels] == [2] and np.array_equal(held.heart.given_labels[2], truth[1])
    assert (held.images.weight_kg, held.images.beat_ms) == (80, 900)
    nodes.remove()
    assert not any(map(a_scene.GetNumberOfNodesByClass, ("vtkMRMLVolumeNode", "vtkMRMLSegmentationNode")))


def test_a_correction_drops_the_warnings_that_it_mends_and_keeps_the_others(a_study, truth, result_of):
    images, es = a_study.images, a_study.measurements.es_frame
    right = result_of(images, heart_of_labels(truth, images))
    wrong = truth.copy()
    wrong[es] = truth[0]
    heart = replace(heart_of_labels(wrong, images), warnings=("From the reader.",))
    found = finish(right.views, heart, right.provenance, None)
    stored = result_from_json(result_to_json(found), heart.meshes, {"stack": images.voxels})
    assert len(found.warnings) > 1

    mended = correct_frame(stored, es, wrong[es], truth[es])
    assert "From the reader." in mended.warnings and not {*found.warnings[1:]} & {*mended.warnings}


def test_a_frame_that_is_drawn_smallest_becomes_end_systole(a_study, truth, result_of):
    images, es = a_study.images, a_study.measurements.es_frame
    stored = result_of(images, replace(heart_of_labels(truth, images), ed_frame=0, es_frame=es))
    cavity = truth[es] == 3
    smaller = np.where(cavity & ~binary_erosion(cavity, np.ones((1, 2, 2))), 2, truth[es]).astype(np.uint8)
    assert correct_frame(stored, es + 1, truth[es + 1], smaller).measurements.es_frame == es + 1
