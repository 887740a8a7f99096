import pytest

from cardiac4d.geometry.rasterise import label_image
from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="package")
def labelled():
    """Makes a phantom, with its base first, and its true labels."""

    def make(**options):
        phantom = cmr_phantom(**{"size": (80, 80), "pixel_mm": 1.8, "slices": 13, "base_first": True} | options)
        cine = phantom.sequence
        return phantom, label_image(phantom.heart, cine.index_to_lps, cine.voxels.shape[1:])

    return make


@pytest.fixture(scope="package")
def two_frames(labelled):
    return labelled(frames=2, valve_tilt_degrees=8, slice_offset=0.2)
