import numpy as np
import pytest
import slicer

from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.scene.images import images_from_node, in_ras
from cardiac4d.scene.models import model_points
from cardiac4d.scene.nodes import nodes_of
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.editor import Editor
from cardiac4d.slicer_app.annotation.pickers import AxisPicker
from cardiac4d.slicer_app.displays.axis_display import AxisDisplay
from cardiac4d.slicer_app.displays.drawing_display import DrawingDisplay
from cardiac4d.slicer_app.displays.overlays import DRAWING_VIEW, PREVIEW_VIEWS, radial_view


@pytest.fixture(scope="module")
def a_fetus():
    return echo_phantom(frames=2, voxels=32, pixels=95, slices=9)


@pytest.fixture
def an_editor(a_fetus, tmp_path):
    write_case(a_fetus.case(), tmp_path / "case")
    return Editor(Annotation(tmp_path / "case"))


def axes_of(scene, view):
    """Right, up, towards the viewer, and the centre."""
    return np.reshape(radial_view(scene, view).GetSliceToRAS().GetData(), (4, 4))[:3].T


def test_the_slice_its_points_and_its_preview_lie_together_in_the_patient(a_scene, an_editor, a_fetus):
    display = DrawingDisplay(a_scene, an_editor)
    an_editor.go_to((1, 3))
    display.refresh()
    right, up, normal, centre = axes_of(a_scene, DRAWING_VIEW)
    shown, drawn = model_points(display.points), np.concatenate(an_editor.sketch.lines)
    assert (shown - centre) @ np.array([right, -up, normal]).T == pytest.approx(np.pad(drawn, ((0, 0), (0, 1))))
    assert display.on_slice(shown[1]) == pytest.approx(drawn[1])
    assert (slicer.util.arrayFromVolume(display.image)[0] == a_fetus.case().images[1, 3]).all()
    wall, true_wall = model_points(display.meshes["myo"]), in_ras(a_fetus.heart.meshes["myo"].points[1])
    assert [*wall.min(0), *wall.max(0)] == pytest.approx([*true_wall.min(0), *true_wall.max(0)], abs=0.6)


def test_work_in_progress_is_not_saved_with_the_scene_and_leaves_nothing_in_it(a_scene, an_editor):
    display = DrawingDisplay(a_scene, an_editor)
    display.refresh()
    assert not any(node.GetSaveWithScene() for node in nodes_of(a_scene, "vtkMRMLDisplayNode"))
    display.remove()
    assert nodes_of(a_scene, "vtkMRMLDisplayableNode") == []


def test_the_preview_planes_stand_on_the_axis_that_the_pointer_would_set(a_scene, a_fetus):
    picker = AxisPicker(a_fetus.sequence)
    display = AxisDisplay(a_scene, picker)
    picker.press(a_fetus.apex)
    picker.release()
    for pointer in (a_fetus.apex, a_fetus.base):  # the first is too near to make an axis
        picker.move(pointer)
        display.refresh()
    axis = in_ras(a_fetus.apex - a_fetus.base)
    for view in PREVIEW_VIEWS[:2]:
        assert axes_of(a_scene, view)[1] == pytest.approx(axis / np.linalg.norm(axis))
    assert display.spokes.GetPolyData().GetNumberOfLines() == 36


def test_the_volume_that_shows_a_sequence_stands_for_all_its_frames(a_result, a_study):
    assert (images_from_node(a_result.volume).voxels == a_study.images.voxels).all()
