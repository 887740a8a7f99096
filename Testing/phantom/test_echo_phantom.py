import numpy as np
import pytest

from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.echo import echo_phantom


@pytest.mark.parametrize("ef_percent", [25, 60, 80])
def test_the_meshes_have_the_ef_and_strain_that_are_stated(ef_percent):
    phantom = echo_phantom(frames=2, ef_percent=ef_percent, bend=0.06)
    measurements = measure(phantom.heart)
    assert measurements.ventricles["lv"].ef_percent == pytest.approx(ef_percent, abs=0.01)
    assert measurements.gls_percent == pytest.approx(phantom.gls_percent, abs=1.5)
    assert phantom.gcs_percent < phantom.gls_percent < 0


def test_the_masks_hold_the_true_volumes_even_off_the_axis():
    phantom = echo_phantom(frames=2, tilt_degrees=10, off_centre_mm=1.5)
    case = phantom.case(images=False)
    x_mm, y_mm = case.pixel_mm
    pixel_ml = np.abs(np.arange(case.grid.columns) - case.grid.centre[0]) * x_mm**2 * y_mm * np.pi / 36 / 1e3
    for key, value in (("lv", CAVITY), ("myo", WALL)):
        assert (case.masks[:, :-1] == value).sum((1, 2)) @ pixel_ml == pytest.approx(phantom.volumes_ml[key], rel=0.01)


def test_the_motion_is_no_blend_of_ed_and_es():
    heart = echo_phantom(frames=40, start_phase=0.5).heart
    moves = (heart.meshes["myo"].points - heart.meshes["myo"].points[heart.ed_frame]).reshape(40, -1)
    blends = np.outer(moves @ moves[heart.es_frame], moves[heart.es_frame]) / np.square(moves[heart.es_frame]).sum()
    assert heart.ed_frame == 20 and np.linalg.norm(moves - blends) > 0.25 * np.linalg.norm(moves)


def test_the_images_show_the_wall_where_the_masks_have_it(a_small_echo):
    case = a_small_echo.case()
    assert case.images[case.masks == WALL].mean() > 2 * case.images[case.masks == CAVITY].mean()


def test_only_the_masks_asked_for_are_drawn(a_small_echo):
    case = a_small_echo.case(images=False, frames=[1], slices=[0, 6])
    assert np.argwhere(case.drawn).tolist() == np.argwhere(case.masks.any((2, 3))).tolist() == [[1, 0], [1, 6]]
