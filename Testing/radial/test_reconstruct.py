from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import WALL
from cardiac4d.evaluation.echo import random_phantom, score_case
from cardiac4d.evaluation.metrics import dice
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.io.feecho4d import read_case
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.embedding import images_around
from cardiac4d.radial.reconstruct import reconstruct


@pytest.fixture(scope="module")
def phantom():
    return echo_phantom(frames=2, pixels=128)


@pytest.fixture(scope="module")
def a_beat():
    return echo_phantom(frames=10, pixels=128, voxels=64, seed=3).case()


def warnings_of(case):
    return reconstruct(case, {})[0].warnings


def test_a_real_adult_ventricle_is_matched(real_data):
    score = score_case(read_case(real_data / "radial" / "MITEA005"))
    assert score["wall_dice"] >= 91
    assert score["cavity_dice"] >= 96
    assert score["ef_percent"] == pytest.approx(score["masks_ef_percent"], abs=1.5)
    assert score["warnings"] == 0


def test_four_angles_of_two_frames_give_the_whole_beat(a_beat):
    score = score_case(a_beat, angles=4, two_frames=True)
    assert score["wall_dice"] >= 89
    assert score["volume_rms_percent_of_edv"] <= 3
    assert score["warnings"] == 0


def test_a_lone_slice_drawn_between_ed_and_es_is_kept_and_its_frame_tracked(a_beat):
    drawn = np.zeros_like(a_beat.drawn)
    drawn[[a_beat.ed_frame, a_beat.es_frame], ::9] = drawn[7, 4] = True
    case = replace(a_beat, masks=a_beat.masks * drawn[..., None, None], drawn=drawn)
    heart, masks = reconstruct(case, {})
    assert np.array_equal(masks[drawn], a_beat.masks[drawn])
    assert not case.masks[~drawn].any()
    assert masks.any(axis=(2, 3)).all()
    assert heart.warnings == ()


def test_one_drawn_frame_is_refused(a_beat):
    drawn = np.zeros_like(a_beat.drawn)
    drawn[a_beat.ed_frame] = True
    with pytest.raises(Refusal, match=r"Only one frame is drawn.*both end-diastole and end-systole"):
        reconstruct(replace(a_beat, drawn=drawn), {})


def test_a_frame_drawn_before_end_systole_is_not_taken_for_it(a_beat):
    drawn = np.zeros_like(a_beat.drawn)
    drawn[[a_beat.ed_frame, a_beat.es_frame - 2]] = True
    heart, _ = reconstruct(replace(a_beat, drawn=drawn, ed_frame=None, es_frame=None), {})
    (warning,) = measure(heart).warnings
    assert f"End-systole (frame {a_beat.es_frame}) is tracked" in warning


def test_slices_that_crowd_on_one_side_are_warned_of(phantom):
    (warning,) = warnings_of(phantom.case(images=False, slices=[0, 1, 2, 3]))
    assert "frames 0-1 are over 60 degrees apart" in warning


def test_four_slices_about_an_axis_in_the_wall_are_warned_of_and_all_of_them_are_not():
    aside = echo_phantom(frames=2, pixels=128, off_centre_mm=5)
    (warning,) = warnings_of(aside.case(images=False, slices=[0, 9, 18, 27]))
    assert "The axis runs beside the cavity in frames 0-1," in warning
    assert warnings_of(aside.case(images=False)) == ()


def test_two_slices_that_graze_the_cavity_do_not_stretch_it():
    phantom = random_phantom(311, frames=2)
    shift = np.eye(4)
    errors = []
    for heading in np.radians(range(0, 360, 30)):
        shift[:2, 3] = 5 * np.cos(heading), 5 * np.sin(heading)
        aside = replace(phantom, grid=replace(phantom.grid, to_lps=phantom.grid.to_lps @ shift))
        heart, _ = reconstruct(aside.case(images=False, slices=[0, 9, 18, 27]), {})
        errors.append(measure(heart).volumes_ml["lv"][1] / phantom.volumes_ml["lv"][1] - 1)
    assert np.abs(errors).max() < 0.1


def test_a_poor_fit_is_warned_of_by_frame(phantom):
    case = phantom.case(images=False)
    case.masks[1, ::3] = np.roll(case.masks[1, ::3], 7, axis=2)
    (warning,) = warnings_of(case)
    assert "of the masks' edges in frame 1;" in warning


def test_a_ventricle_cut_off_by_the_image_is_warned_of(phantom):
    case = phantom.case(images=False)
    (warning,) = warnings_of(replace(case, images=case.images[:, :, :93], masks=case.masks[:, :, :93]))
    assert "reach the image's border in frames 0-1," in warning


def test_frames_drawn_different_ways_up_are_refused(phantom):
    case = phantom.case(images=False)
    case.masks[1] = case.masks[1, :, ::-1]
    with pytest.raises(Refusal, match="points different ways in frames 0 and 1"):
        reconstruct(case, {})


def test_the_scenes_volumes_lie_on_the_meshes():
    case = echo_phantom(frames=2, pixels=128, tilt_degrees=15, off_centre_mm=1).case(images=False)
    heart, _ = reconstruct(case, {})
    volumes = images_around(replace(case, images=case.masks), heart)
    wall = heart.meshes["myo"]
    inside = rasterise(wall, volumes.index_to_lps, volumes.voxels.shape[1:])
    assert dice(inside, volumes.voxels == WALL) > 93
