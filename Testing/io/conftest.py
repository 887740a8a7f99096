from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="session")
def a_cine():
    """8 frames of 6 oblique slices. Its pixels are oblong, so that swapped axes show."""
    sequence = cmr_phantom(frames=8, slices=6, size=(26, 30), pixel_mm=5, slice_mm=16).sequence
    return replace(sequence, index_to_lps=sequence.index_to_lps * [1, 1.1, 1, 1])


@pytest.fixture
def assert_same(a_cine):
    def check(sequence, expected=a_cine):
        np.testing.assert_array_equal(sequence.voxels, expected.voxels)
        np.testing.assert_allclose(sequence.index_to_lps, expected.index_to_lps, atol=1e-3)

    return check
