from dataclasses import replace

import numpy as np
import pytest
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy

from cardiac4d.live.replay import cine_messages
from cardiac4d.live.status import StreamState, StreamStatus
from cardiac4d.scene.images import LPS_TO_RAS, image_data, index_to_ras
from cardiac4d.scene.models import colour, model_points
from cardiac4d.scene.nodes import nodes_of, view_node
from cardiac4d.slicer_app.displays.live import STALE_GREY, LiveDisplay, VolumeWatch
from cardiac4d.slicer_app.live_messages import Update

CURVE = np.array([[-1, 140, 150], [-0.5, np.nan, np.nan], [0, 60, 70]])


@pytest.fixture
def display(a_scene, a_small_phantom):
    heart = a_small_phantom.heart
    meshes = {key: replace(mesh, points=mesh.points[:1]) for key, mesh in heart.meshes.items()}
    return LiveDisplay(a_scene, replace(heart, meshes=meshes))


@pytest.fixture
def update(a_small_phantom):
    """Frame 2, in two slices."""
    points = {key: mesh.points[2] for key, mesh in a_small_phantom.heart.meshes.items()}
    return Update(
        StreamStatus(StreamState.LIVE), 0, [*cine_messages(a_small_phantom.sequence, 2, 1)][4:6], points, CURVE
    )


def test_the_heart_its_outlines_and_the_views_follow_the_slices(a_scene, display, update):
    display.show(update)
    assert np.allclose(model_points(display.models["lv"]), update.points["lv"] * [-1, -1, 1], atol=1e-3)
    for name, pane, sent in zip(("Red", "Green"), display.panes, update.slices, strict=False):
        volume = pane.volume
        grid, view = LPS_TO_RAS @ sent.index_to_lps, view_node(a_scene, "vtkMRMLSliceNode", name)
        assert np.array_equal(slicer.util.arrayFromVolume(volume), sent.voxels)
        assert np.allclose(index_to_ras(volume), grid)
        view_to_index = np.linalg.solve(grid, np.reshape(view.GetSliceToRAS().GetData(), (4, 4)))
        assert view_to_index[2, [0, 1, 3]] == pytest.approx(0, abs=1e-6)
        corners = np.linalg.solve(grid, np.c_[model_points(pane.sheet), np.ones(4)].T).T
        texture = vtk_to_numpy(pane.sheet.GetPolyData().GetPointData().GetTCoords())
        assert np.allclose(corners[:, :3], np.c_[texture * (64, 56) - 0.5, np.zeros(4)], atol=1e-3)
    assert [pane.sheet.GetDisplayVisibility() for pane in display.panes] == [1, 1, 0]

    outline, vertices = model_points(display.outlines["lv"]), model_points(display.models["lv"])
    levels = np.linalg.solve(index_to_ras(display.panes[0].volume), np.c_[outline, np.ones(len(outline))].T)[2]
    assert set(levels.round(1)) == {0, 1}
    assert np.linalg.norm(outline[::10, None] - vertices, axis=2).min(axis=1).max() < 4
    assert display.chart.table.GetTable().GetValueByName(4, "lv").ToDouble() == 60


def test_a_users_zoom_lasts_until_the_slice_moves(a_scene, display, update):
    view = view_node(a_scene, "vtkMRMLSliceNode", "Red")
    display.show(update)
    view.SetFieldOfView(50, 50, 1)
    display.show(update)
    assert view.GetFieldOfView()[0] == 50
    display.show(replace(update, slices=update.slices[1:]))
    assert view.GetFieldOfView()[0] > 100


def test_a_stale_heart_is_grey_and_has_no_outlines(display, update):
    model, outline = display.models["lv"].GetDisplayNode(), display.outlines["lv"].GetDisplayNode()
    assert model.GetColor() == STALE_GREY
    display.show(update)
    display.mark("LIVE", live=True)
    assert (model.GetColor(), model.GetVisibility2D(), outline.GetVisibility()) == (colour("lv"), 1, 1)
    display.show(replace(update, points={}))
    display.mark("NOT LIVE", live=False)
    assert (model.GetColor(), model.GetVisibility2D(), outline.GetVisibility()) == (STALE_GREY, 0, 0)
    assert display.chart.chart.GetTitle() == "NOT LIVE"


def test_nothing_live_is_saved_with_the_scene_or_piles_up_or_is_left_behind(a_scene, display, update):
    display.show(update)
    count = a_scene.GetNumberOfNodes()
    display.show(update)
    assert a_scene.GetNumberOfNodes() == count
    a_scene.SetSaveToXMLString(True)
    a_scene.Commit()
    assert "Live" not in a_scene.GetSceneXMLString()
    display.remove()
    for kind in ("Displayable", "ModelDisplay", "VolumeDisplay", "PlotChart", "PlotSeries", "Table"):
        assert [node for node in nodes_of(a_scene, f"vtkMRML{kind}Node") if not node.IsA("vtkMRMLCameraNode")] == []


def test_a_followed_volume_gives_a_copy_of_each_new_image_once(a_scene):
    volume = a_scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    assert VolumeWatch(volume).take(0) is None
    volume.SetAndObserveImageData(image_data(np.zeros((1, 10, 12), np.int16)))
    volume.SetOrigin(1, 2, 3)
    watch = VolumeWatch(volume)
    assert watch.take(0) is None

    buffer = slicer.util.arrayFromVolume(volume)
    buffer[:] = 7
    volume.GetImageData().Modified()
    sent = watch.take(5)
    buffer[:] = 8
    assert (sent.stamp_s, sent.voxels.max(), sent.index_to_lps[:3, 3].tolist()) == (5, 7, [-1, -2, 3])
    assert watch.take(6) is None
