import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.measurements import Measurements
from cardiac4d.measurements.checks.beat import choice_warnings
from cardiac4d.radial.reconstruct import with_phases

VOLUMES = np.array([99, 100, 85, 60, 43, 40, 40.3, 70])


def phases(drawn, ed_frame=None, es_frame=None):
    corners = np.vstack([np.zeros(3), np.eye(3)]) * np.cbrt(VOLUMES)[:, None, None]
    cavity = BeatingMesh(corners, np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]))
    heart = BeatingHeart({"lv": cavity}, np.array([0, 0, 1]), ed_frame=ed_frame, es_frame=es_frame)
    heart = with_phases(heart, np.isin(range(len(VOLUMES)), drawn))
    frames = heart.ed_frame, heart.es_frame
    measurements = Measurements({"lv": VOLUMES}, None, *frames, {}, frames, drawn_frames=heart.drawn_frames)
    return *frames, tuple(choice_warnings(measurements))


def test_drawn_frames_are_preferred_to_tracked_ones_that_barely_pass_them():
    assert phases([0, 6]) == (0, 6, ())


def test_a_tracked_frame_far_past_the_drawn_ones_is_taken_and_named():
    ed_frame, es_frame, (warning,) = phases([1, 3])
    assert (ed_frame, es_frame) == (1, 5) and "End-systole (frame 5) is tracked" in warning


def test_given_frames_are_kept_and_told_what_they_cost():
    ed_frame, es_frame, (warning,) = phases(range(8), 1, 4)
    assert (ed_frame, es_frame) == (1, 4) and "57.0% from frame 1 to frame 4, but 60.0%" in warning


def test_a_given_frame_that_is_not_drawn_is_named():
    assert "End-diastole (frame 1) is tracked" in phases([2, 5], 1, 5)[2][0]


def test_drawn_frames_of_nearly_one_size_are_refused():
    with pytest.raises(Refusal, match="near frames 1 and 5"):
        phases([3, 7])
