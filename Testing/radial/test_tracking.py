from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.tracking import track_masks
from cardiac4d.radial.tracking.outline import Outline


@pytest.fixture(scope="module")
def truth():
    """Its ED is not the first frame, its speckle half changes in every frame, and two ribs shade it."""
    options = {"start_phase": 0.25, "shadows": 2, "decorrelation": 0.5, "tilt_degrees": 6, "seed": 11}
    return echo_phantom(frames=16, voxels=64, pixels=128, slices=19, **options).case()


def only(case, frames=None, **changes):
    drawn = np.zeros_like(case.drawn)
    drawn[frames or [case.ed_frame, case.es_frame]] = True
    return replace(case, masks=case.masks * drawn[..., None, None], drawn=drawn, **changes)


def wall_dice(case, truth):
    a, b = case.masks == WALL, truth.masks == WALL
    return 200 * (a & b).sum() / (a.sum() + b.sum())


def volumes(case):
    return (case.masks[:, :-1] == CAVITY).sum((1, 2)) @ np.abs(np.arange(case.grid.columns) - case.grid.centre[0])


def curve_error(case, truth):
    return 100 * np.sqrt(np.mean((volumes(case) - volumes(truth)) ** 2)) / volumes(truth).max()


def test_the_beat_is_tracked_from_ed_and_es(truth):
    tracked = track_masks(only(truth))
    assert wall_dice(tracked, truth) > 93 and curve_error(tracked, truth) < 3
    assert tracked.drawn.all() and not tracked.warnings


def test_drawn_masks_stay_even_in_a_frame_that_has_few(truth):
    case = only(truth, [1, 7, 12])
    case.masks[4, 3], case.drawn[4, 3] = np.roll(truth.masks[4, 3], 5, 1), True
    tracked = track_masks(case)
    np.testing.assert_array_equal(tracked.masks[case.drawn], case.masks[case.drawn])
    assert wall_dice(tracked, truth) > 93


def test_clutter_as_bright_as_the_wall_does_not_hold_the_beat_back(truth):
    clutter = np.kron(np.random.default_rng(0).uniform(0, 190, (19, 32, 32)), np.ones((4, 4)))
    tracked = track_masks(only(truth, images=(0.25 * truth.images + clutter).astype(np.uint8)))
    assert wall_dice(tracked, truth) > 89 and curve_error(tracked, truth) < 3


def test_frames_without_images_are_stepped_over(truth):
    images = truth.images.copy()
    images[[6, 9]] = 0
    assert curve_error(track_masks(only(truth, images=images)), truth) < 3


def test_changes_of_gain_and_echoes_that_stand_still_do_not_mislead(truth):
    random = np.random.default_rng(0)
    clutter = np.kron(random.uniform(0, 50, (19, 32, 32)), np.ones((4, 4)))
    images = ((0.7 * truth.images + clutter) * random.uniform(0.75, 1, (16, 1, 1, 1))).astype(np.uint8)
    tracked = track_masks(only(truth, images=images))
    assert wall_dice(tracked, truth) > 91 and curve_error(tracked, truth) < 3


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda images: images[[0] * len(images)],
        lambda images: np.random.default_rng(0).integers(256, size=images.shape, dtype=np.uint8),
    ],
    ids=["blank", "still", "noise"],
)
def test_images_that_say_nothing_give_a_smooth_beat_and_a_warning(truth, spoil):
    images = spoil(truth.images)
    tracked = track_masks(only(truth, images=images))
    curve, es = np.roll(volumes(tracked), -truth.ed_frame), (truth.es_frame - truth.ed_frame) % truth.frames
    assert (np.diff(curve[: es + 1]) < 0).all() and (np.diff(curve[es:]) > 0).all()
    assert "interpolated rather than tracked" in tracked.warnings[0]


def test_too_little_to_start_from_is_refused(truth):
    with pytest.raises(Refusal, match="needs two frames"):
        track_masks(only(truth, [truth.ed_frame]))
    with pytest.raises(Refusal, match="no wall round a cavity"):
        track_masks(only(replace(truth, masks=truth.masks * (truth.masks == WALL))))


def test_an_outline_that_is_not_moved_fills_to_its_masks():
    masks = np.random.default_rng(0).choice(np.array([0, CAVITY, WALL], np.uint8), (3, 9, 11))
    outline, filled = Outline(masks), np.zeros_like(masks)
    outline.fill(filled, outline.pixels)
    np.testing.assert_array_equal(filled, masks)


def test_a_wide_beam_makes_no_step_beside_end_diastole():
    truth = echo_phantom(
        frames=16,
        voxels=56,
        pixels=111,
        slices=19,
        beam_width=2.2,
        decorrelation=0.6,
        ef_percent=45,
        long_axis=(0, -1, 0.2),
        width=0.7,
        seed=6,
    ).case()
    tracked = track_masks(only(truth))
    assert wall_dice(tracked, truth) > 93.5 and curve_error(tracked, truth) < 3.8
