"""A wrong pixel size is told from a heart that has changed, with the shipped weights."""

import numpy as np
import pytest
from scipy import ndimage

from cardiac4d.core.images import LiveSlice
from cardiac4d.live.pixel_size import PixelSizeCheck
from cardiac4d.live.protocol import SliceMessage
from cardiac4d.live.run import run_warnings
from cardiac4d.live.session import LiveSession
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.tetheart.follower import LiveTracker
from cardiac4d.tetheart.tracker import shared_tracker

ED, ES, MIDDLE = 0, 1, 5


@pytest.fixture(scope="module")
def stack():
    return cmr_phantom(frames=2, size=(132, 144), pixel_mm=2).sequence


@pytest.fixture(scope="module")
def follower(stack):
    return LiveTracker(shared_tracker(device="cpu"), stack)


def stated(stack, ratios=(1, 1), about=0.5):
    """The middle slice's matrix, with its pixels scaled about this share of its width and height."""
    error = np.diag([*ratios, 1.0, 1.0])
    error[:3, 3] = *(about * np.array(stack.voxels.shape[:1:-1]) * (1 - np.array(ratios))), MIDDLE
    return stack.index_to_lps @ error


def follow(follower, stack, pixels, index_to_lps):
    session = LiveSession(follower, stack)
    session.feed.add(SliceMessage(0, pixels[None], index_to_lps), 0)
    session.process(session.feed.take(0))
    return session.latest[1].volumes_ml["lv"], [*run_warnings(session)]


@pytest.mark.parametrize(
    ("ratios", "about"),
    [((1.25, 1.25), 0.5), ((1.25, 1.25), 0), ((0.8, 0.8), 0.5), ((1.1, 1.1), 0.5), ((1, 1.25), 0.5)],
)
@pytest.mark.parametrize("frame", [ED, ES])
def test_a_wrong_pixel_size_gives_the_right_volume_and_is_named(follower, stack, ratios, about, frame):
    pixels = stack.voxels[frame, MIDDLE]
    right_ml, no_warnings = follow(follower, stack, pixels, stated(stack))
    found_ml, (warning,) = follow(follower, stack, pixels, stated(stack, ratios, about))
    assert found_ml == pytest.approx(right_ml, rel=0.05)
    assert not no_warnings and float(warning.split()[5]) == pytest.approx(ratios[1], abs=0.03)


def test_a_heart_that_has_dilated_is_followed(follower, stack):
    pixels, index_to_lps = stack.voxels[ED, MIDDLE], stated(stack)
    centre = np.linalg.solve(index_to_lps, [*follower.heart.meshes["lv"].points[0].mean(0), 1])[1::-1, None, None]
    offsets = np.indices(pixels.shape) - centre
    shrink = np.interp(2 * np.hypot(*offsets), [42, 75], [1 / 1.2, 1])  # the chest beyond stays where it is
    dilated = ndimage.map_coordinates(pixels, centre + offsets * shrink, order=1)
    dilated_ml, warnings = follow(follower, stack, dilated, index_to_lps)
    assert not warnings and dilated_ml > 1.25 * follow(follower, stack, pixels, index_to_lps)[0]


def test_a_field_of_view_that_changes_under_the_same_header_is_noticed(follower, stack):
    check, pixels = PixelSizeCheck(stack, follower.heart), stack.voxels[ED, MIDDLE]
    before = LiveSlice(pixels, stated(stack))
    assert check.corrected(before) is before
    zoomed = ndimage.affine_transform(pixels, [0.8, 0.8], 0.1 * np.array(pixels.shape), order=1)
    after = check.corrected(LiveSlice(zoomed, stated(stack)))
    assert np.linalg.norm(after.index_to_lps[:3, :2], axis=0) == pytest.approx([1.6, 1.6], rel=0.02)


def test_noise_is_not_rescaled(follower, stack):
    check, random = PixelSizeCheck(stack, follower.heart), np.random.default_rng(0)
    for _ in range(3):
        check.corrected(LiveSlice(random.rayleigh(size=stack.voxels.shape[2:]), stated(stack)))
    assert check.stated_over_true is None


@pytest.mark.parametrize("ratio", [1, 0.8, 1.25])
def test_a_tight_field_of_view_with_little_but_the_chest_wall_will_do(ratio):
    phantom = cmr_phantom(frames=2, size=(56, 60), pixel_mm=3)
    check = PixelSizeCheck(phantom.sequence, phantom.heart)
    check.corrected(LiveSlice(phantom.sequence.voxels[ED, MIDDLE], stated(phantom.sequence, (ratio, ratio))))
    assert (check.stated_over_true or 1) == pytest.approx(ratio, abs=0.03)
