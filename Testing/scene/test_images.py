from dataclasses import replace

import numpy as np
import pytest
import slicer
from vtkmodules.vtkCommonTransforms import vtkThinPlateSplineTransform, vtkTransform

from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.scene.images import add_images, images_from_sequence
from cardiac4d.scene.nodes import Timeline


def loaded(scene, images):
    return add_images(scene, "Cine", images, Timeline(images.frames, images.times_ms))


def put_under(sequence, *transforms):
    scene = sequence.GetScene()
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.AddSynchronizedSequenceNode(sequence)
    child = browser.GetProxyNode(sequence)
    for transform in transforms:
        parent = scene.AddNewNodeByClass("vtkMRMLTransformNode")
        parent.SetAndObserveTransformToParent(transform)
        child.SetAndObserveTransformNodeID(parent.GetID())
        child = parent


def test_images_come_back_from_the_scene_as_they_went_in(a_scene, a_small_phantom):
    images = a_small_phantom.sequence
    back = images_from_sequence(loaded(a_scene, images))
    assert np.array_equal(back.voxels, images.voxels)
    assert back.index_to_lps == pytest.approx(images.index_to_lps)
    assert back.times_ms == pytest.approx(images.times_ms)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("slice_direction", [1, -1])
def test_the_engine_reads_what_is_written_for_it(a_small_phantom, write_images, tmp_path, timed, slice_direction):
    images = a_small_phantom.sequence
    grid = images.index_to_lps * [1, 1, slice_direction, 1]
    images = replace(images, index_to_lps=grid, times_ms=images.times_ms if timed else None)
    write_images(images, tmp_path / "cine.seq.nrrd")
    back = read_cine(tmp_path / "cine.seq.nrrd")
    assert np.array_equal(back.voxels, images.voxels)
    assert back.index_to_lps == pytest.approx(grid)
    assert back.times_ms == (pytest.approx(images.times_ms) if timed else None)


@pytest.mark.parametrize(
    ("unit", "step", "step_ms"), [("s", 0.05, 50), ("ms", 50, 50), ("s", 1, None), ("ms", 1, None), ("", 50, None)]
)
def test_only_true_times_are_taken_for_times(a_scene, a_small_phantom, unit, step, step_ms):
    sequence = loaded(a_scene, replace(a_small_phantom.sequence, times_ms=step * np.arange(6)))
    sequence.SetIndexUnit(unit)
    assert images_from_sequence(sequence).times_ms == (step_ms and pytest.approx(step_ms * np.arange(6)))


def test_a_transformed_sequence_lies_where_the_views_show_it(a_scene, a_small_phantom):
    sequence = loaded(a_scene, a_small_phantom.sequence)
    turn, shift = vtkTransform(), vtkTransform()
    turn.RotateZ(90)
    shift.Translate(10, 0, 5)
    put_under(sequence, turn, shift)
    x, y, z, _ = a_small_phantom.sequence.index_to_lps @ [1, 2, 3, 1]
    assert images_from_sequence(sequence).index_to_lps @ [1, 2, 3, 1] == pytest.approx([-y - 10, x, z + 5, 1])


def test_a_warped_sequence_is_refused(a_scene, a_small_phantom):
    sequence = loaded(a_scene, a_small_phantom.sequence)
    put_under(sequence, vtkThinPlateSplineTransform())
    with pytest.raises(Refusal, match="warping"):
        images_from_sequence(sequence)


def test_frames_at_different_positions_are_refused(a_scene, a_small_phantom):
    sequence = loaded(a_scene, a_small_phantom.sequence)
    sequence.GetNthDataNode(3).SetOrigin(0, 0, 10)
    with pytest.raises(Refusal, match="differ in size or position"):
        images_from_sequence(sequence)


def test_a_sequence_of_something_else_is_refused(a_scene):
    sequence = Timeline(2, None).add_sequence(a_scene, "Models", [slicer.vtkMRMLModelNode()] * 2)
    with pytest.raises(Refusal, match="grey-scale volume"):
        images_from_sequence(sequence)
