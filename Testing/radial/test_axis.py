from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cardiac4d.errors import Refusal
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.axis import find_axis


@pytest.mark.parametrize(("frames", "long_axis"), [(1, (0, 1, 0.2)), (2, (-1, 0.3, 0.6))])
def test_the_axis_is_found_with_the_apex_at_the_right_end(frames, long_axis):
    phantom = echo_phantom(frames=frames, voxels=64, long_axis=long_axis, seed=7)
    apex, base = find_axis(phantom.sequence)
    assert np.linalg.norm(apex - phantom.apex) < 3 and np.linalg.norm(base - phantom.base) < 3


@pytest.mark.parametrize("sigma", [0.5, 1.5])
def test_speckle_alone_has_no_axis(a_small_echo, sigma):
    speckle = np.abs(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), sigma))
    with pytest.raises(Refusal, match="--apex and --base"):
        find_axis(replace(a_small_echo.sequence, voxels=speckle[None].astype(np.float32)))


def test_a_cavity_that_does_not_beat_is_not_the_ventricle(a_small_echo):
    with pytest.raises(Refusal, match="No left ventricle"):
        find_axis(replace(a_small_echo.sequence, voxels=a_small_echo.sequence.voxels[[0, 0, 0]]))
