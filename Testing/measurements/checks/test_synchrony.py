from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.measurements.checks.review import review
from cardiac4d.measurements.measure import measure


def with_the_apex_out_of_step(phantom, share):
    """That share of the ventricle's length swells while the rest shrinks. Nothing moves along it."""
    heart, cavity = phantom.heart, phantom.heart.meshes["lv"]
    heights = cavity.points[0] @ heart.long_axis
    outwards = cavity.points[0] - cavity.points[0].mean(0)
    outwards -= np.outer(outwards @ heart.long_axis, heart.long_axis)
    in_step = np.where(heights < heights.max() - share * np.ptp(heights), 1, -1)
    squeeze = 0.15 * np.array([0, 0.5, 1, 0.7, 0.3, 0.1])[:, None, None] * in_step[:, None]
    return replace(heart, meshes=heart.meshes | {"lv": replace(cavity, points=cavity.points[0] - squeeze * outwards)})


def warnings_of(phantom, share):
    return review(with_the_apex_out_of_step(phantom, share), measure(phantom.heart), phantom.sequence).warnings


def test_an_apex_that_bulges_in_systole_is_not_doubted(a_small_phantom):
    assert warnings_of(a_small_phantom, 0.15) == ()


def test_slices_that_beat_against_the_others_are_doubted(a_small_phantom):
    (doubt,) = warnings_of(a_small_phantom, 0.3)
    assert "do not beat together" in doubt


def test_slices_that_cancel_each_other_give_no_number(a_small_phantom):
    with pytest.raises(Refusal, match="its own time"):
        warnings_of(a_small_phantom, 0.55)
