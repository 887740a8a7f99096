from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.result import View
from cardiac4d.measurements.checks.coverage import coverage_doubts
from cardiac4d.measurements.checks.review import review, review_anatomy
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="module")
def phantom():
    return cmr_phantom(frames=5, size=(36, 40), pixel_mm=4.5)


@pytest.fixture(scope="module")
def measurements(phantom):
    return measure(phantom.heart)


def review_stack(heart, measurements, stack):
    return review(heart, measurements, [View("stack", "short-axis", stack)])


def part_of(sequence, slices=range(11), columns=range(40)):
    """Only these of the slices (apex first) and columns."""
    part_to_whole = np.diag([1, 1, slices.step, 1])
    part_to_whole[:3, 3] = columns.start, 0, slices.start
    voxels = sequence.voxels[:, slices][..., columns]
    return replace(sequence, voxels=voxels, index_to_lps=sequence.index_to_lps @ part_to_whole)


@pytest.mark.parametrize("slices", [range(11), range(10, -1, -1), range(1, 10)], ids=["whole", "base first", "just"])
def test_a_stack_that_shows_the_heart_is_not_doubted(phantom, measurements, slices):
    assert review_stack(phantom.heart, measurements, part_of(phantom.sequence, slices)).warnings == ()


@pytest.mark.parametrize("check", [review_stack, review_anatomy])
@pytest.mark.parametrize(
    ("part", "cause", "structures"),
    [
        ({"slices": range(9)}, "short of the base", {"lv", "myo", "rv"}),
        ({"slices": range(5, -1, -1)}, "short of the base", {"lv", "myo", "rv"}),
        ({"slices": range(3, 11)}, "short of the apex", {"lv", "myo", "rv"}),
        ({"slices": range(10, 2, -1)}, "short of the apex", {"lv", "myo", "rv"}),
        ({"slices": range(0, 11, 2)}, "20 mm apart", {"lv", "myo", "rv"}),
        ({"columns": range(22)}, "cuts the left ventricle", {"lv", "myo"}),
        ({"columns": range(12, 40)}, "cuts the right ventricle", {"rv"}),
    ],
)
def test_what_a_stack_lacks_is_named(phantom, measurements, check, part, cause, structures):
    (doubt,) = check(phantom.heart, measurements, part_of(phantom.sequence, **part)).warnings
    assert cause in doubt and doubt.structures == structures


@pytest.mark.parametrize(("last", "doubted"), [(0.29, True), (0.1, False)])
def test_a_narrow_end_slice_lacks_the_apex_if_the_cavity_tapers_too_slowly_to_close(phantom, last, doubted):
    shares = np.array([0, 0.9, 1, 1, 0.95, 0.8, 0.7, 0.6, 0.5, 0.4, last])[::-1]  # of a dilated heart, apex first
    cavity = np.arange(100) < 100 * shares[:, None]
    labels = np.pad(np.broadcast_to(3 * cavity[None, :, None], (2, 11, 1, 100)), ((0, 0), (0, 0), (1, 1), (1, 1)))
    doubts = [*coverage_doubts(phantom.heart, phantom.sequence, labels)]
    assert ["tip lies outside the images" in doubt for doubt in doubts] == [True] * doubted


@pytest.mark.parametrize(("in_systole", "doubted"), [(0.3, True), (0.1, False)])
def test_a_tapering_end_slice_lacks_the_apex_if_it_stays_open_in_systole(phantom, in_systole, doubted):
    shares = np.array([0, 0.9, 1, 1, 1, 0.95, 0.85, 0.7, 0.55, 0.4, 0.25])[::-1] * [[1], [0.8]]
    shares[1, 0] = in_systole
    labels = np.pad(3 * (np.arange(100) < 100 * shares[..., None, None]), ((0, 0), (0, 0), (1, 1), (1, 1)))
    doubts = [*coverage_doubts(phantom.heart, phantom.sequence, labels)]
    assert ["tip lies outside the images" in doubt for doubt in doubts] == [True] * doubted


def test_a_left_ventricle_that_begins_far_above_the_right_is_doubted(phantom, measurements):
    heart, rv = phantom.heart, phantom.heart.meshes["rv"]
    lower = replace(heart, meshes=heart.meshes | {"rv": replace(rv, points=rv.points + 30 * heart.long_axis)})
    (doubt,) = review_stack(lower, measurements, phantom.sequence).warnings
    assert "30 mm above the right" in doubt


def with_the_apex_out_of_step(phantom, share):
    """That share of the ventricle's length bulges while the rest shrinks. Nothing moves along it."""
    heart, cavity = phantom.heart, phantom.heart.meshes["lv"]
    heights = cavity.points[0] @ heart.long_axis
    outwards = cavity.points[0] - cavity.points[0].mean(0)
    outwards -= np.outer(outwards @ heart.long_axis, heart.long_axis)
    in_step = np.where(heights < heights.max() - share * np.ptp(heights), 1, -1)
    squeeze = 0.15 * np.array([0, 0.5, 1, 0.7, 0.3, 0.1])[:, None, None] * in_step[:, None]
    return replace(heart, meshes=heart.meshes | {"lv": replace(cavity, points=cavity.points[0] - squeeze * outwards)})


def warnings_of(phantom, share):
    return review_stack(with_the_apex_out_of_step(phantom, share), measure(phantom.heart), phantom.sequence).warnings


def test_an_apex_that_bulges_in_systole_is_not_doubted(a_small_phantom):
    assert warnings_of(a_small_phantom, 0.15) == ()


def test_slices_that_beat_against_the_others_are_doubted(a_small_phantom):
    (doubt,) = warnings_of(a_small_phantom, 0.3)
    assert "do not beat together" in doubt


def test_slices_that_cancel_each_other_give_no_number(a_small_phantom):
    with pytest.raises(Refusal, match="its own time"):
        warnings_of(a_small_phantom, 0.55)
