"""A frame as a segmentation and back, and what a saved scene keeps of a correction."""

from dataclasses import replace

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BY_A_STACK
from cardiac4d.core.measurements import Choices
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.image_archive import load_images
from cardiac4d.measurements.measure import measure
from cardiac4d.scene.bundle import write_bundle
from cardiac4d.scene.result import add_result
from cardiac4d.scene.views import shown_result
from cardiac4d.slicer_app.displays.correction import drawn_labels, end_drawing, hand_over, start_drawing, with_drawing
from cardiac4d.slicer_app.jobs import IMAGES
from cardiac4d.tetheart.labelled.drawings import load_drawings


@pytest.fixture(scope="module")
def truth(a_study):
    images, heart, _ = a_study
    return label_image(heart, images.index_to_lps, images.voxels.shape[1:])


def voxels_of(result, key):
    image = result.drawing.GetBinaryLabelmapInternalRepresentation(key)
    return vtk_to_numpy(image.GetPointData().GetScalars())


def test_the_drawing_starts_as_the_outlines_of_the_frame_on_show_and_leaves_nothing_behind(a_result, a_scene, truth):
    a_result.stop_at(2)
    nodes = a_scene.GetNumberOfNodes()
    start_drawing(a_result)
    ((frame, labels),) = with_drawing(a_result).items()
    assert frame == 2 and np.count_nonzero(labels != truth[2]) < 3
    assert not a_result.models["lv"].GetDisplayNode().GetVisibility2D()
    end_drawing(a_result)
    assert a_scene.GetNumberOfNodes() == nodes and a_result.models["lv"].GetDisplayNode().GetVisibility2D()


def test_overlapping_segments_and_an_empty_drawing_are_refused(a_result):
    start_drawing(a_result)
    voxels_of(a_result, "rv")[:] = 1
    with pytest.raises(Refusal, match="Right ventricle overlaps"):
        drawn_labels(a_result)
    a_result.drawing.GetSegmentation().RemoveAllSegments()
    with pytest.raises(Refusal, match="empty"):
        drawn_labels(a_result)


def test_a_corrected_frame_opens_as_it_was_drawn_with_the_networks_outlines_for_the_rest(a_scene, a_study, truth):
    images, heart, measurements = a_study
    given = truth[1] * (truth[1] > 1)
    result = add_result(a_scene, "Heart", images, replace(heart, given_labels={2: given}), measurements)
    result.stop_at(2)
    start_drawing(result)
    labels = drawn_labels(result)
    assert np.array_equal(labels * (labels > 1), given) and (labels == 1).sum() > 0.8 * (truth[2] == 1).sum()


def test_a_reopened_scene_hands_over_its_corrections_choices_and_header(a_scene, a_study, truth, tmp_path):
    images, choices = replace(a_study[0], weight_kg=80, beat_ms=900), Choices(es_frame=3, height_cm=180)
    heart = replace(a_study[1], determined=BY_A_STACK, given_labels={2: truth[1]})
    write_bundle(tmp_path / "scene.mrb", images, heart, measure(heart, choices))
    assert a_scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    result = shown_result(a_scene)
    result.stop_at(0)
    start_drawing(result)

    assert Choices(**hand_over(result, None, with_drawing(result), tmp_path)["choices"]) == choices
    labels, handed = load_drawings(tmp_path), load_images(tmp_path / IMAGES)
    assert sorted(labels) == [0, 2] and np.array_equal(labels[2], truth[1])
    assert np.array_equal(handed.voxels, images.voxels) and (handed.weight_kg, handed.beat_ms) == (80, 900)
    result.remove()
    assert not any(map(a_scene.GetNumberOfNodesByClass, ("vtkMRMLVolumeNode", "vtkMRMLSegmentationNode")))
