from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.measurements.checks.review import review, review_anatomy
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="module")
def phantom():
    return cmr_phantom(frames=5, size=(36, 40), pixel_mm=4.5)


@pytest.fixture(scope="module")
def measurements(phantom):
    return measure(phantom.heart)


def part_of(sequence, slices=range(11), columns=range(40)):
    """Only these of the slices (apex first) and columns."""
    part_to_whole = np.diag([1, 1, slices.step, 1])
    part_to_whole[:3, 3] = columns.start, 0, slices.start
    voxels = sequence.voxels[:, slices][..., columns]
    return replace(sequence, voxels=voxels, index_to_lps=sequence.index_to_lps @ part_to_whole)


@pytest.mark.parametrize("slices", [range(11), range(10, -1, -1), range(1, 10)], ids=["whole", "base first", "just"])
def test_a_stack_that_shows_the_heart_is_not_doubted(phantom, measurements, slices):
    assert review(phantom.heart, measurements, part_of(phantom.sequence, slices)).warnings == ()


@pytest.mark.parametrize("check", [review, review_anatomy])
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


def test_a_left_ventricle_that_begins_far_above_the_right_is_doubted(phantom, measurements):
    heart, rv = phantom.heart, phantom.heart.meshes["rv"]
    lower = replace(heart, meshes=heart.meshes | {"rv": replace(rv, points=rv.points + 30 * heart.long_axis)})
    (doubt,) = review(lower, measurements, phantom.sequence).warnings
    assert "30 mm above the right" in doubt
