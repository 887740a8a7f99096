"""A user's labels in place of the network's contours, on the phantom."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.tetheart.tracker import shared_tracker

ED, ES = 0, 2


@pytest.fixture(scope="module")
def cine():
    return cmr_phantom(frames=6, seed=2).sequence


@pytest.fixture(scope="module")
def found(cine):
    return shared_tracker(device="cpu").reconstruct(cine)


@pytest.fixture
def labels(cine, found):
    labels = np.zeros(cine.voxels.shape, np.uint8)
    for key in ("rv", "myo", "lv"):
        labels[rasterise(found.meshes[key], cine.index_to_lps, labels.shape[1:])] = STRUCTURES[key].label
    return labels


def corrected(cine, labels):
    return shared_tracker(device="cpu").reconstruct(cine, labels=labels)


def meshed(heart, cine, key):
    """(frames,), in voxels."""
    return enclosed_volume(heart.meshes[key].points, heart.meshes[key].triangles) / cine.spacing_mm.prod()


def test_a_wider_cavity_at_systole_is_followed_by_its_neighbours_and_leaves_diastole(cine, found, labels):
    labels[ES][ndimage.binary_dilation(labels[ES] == 3, np.ones((1, 3, 3))) & (labels[ES] == 2)] = 3
    before, after = meshed(found, cine, "lv"), meshed(corrected(cine, {ES: labels[ES]}), cine, "lv")
    assert after[ES] == pytest.approx((labels[ES] == 3).sum(), rel=0.02)
    assert after[ES] > 1.15 * before[ES]
    assert after[ED] == pytest.approx(before[ED], rel=0.001)
    assert np.all(after[[ES - 1, ES + 1]] > 1.03 * before[[ES - 1, ES + 1]])


@pytest.mark.parametrize("frame", [ED, ES])
def test_a_basal_slice_that_is_rubbed_out_leaves_the_meshes(frame, cine, labels):
    for label in (3, 1):
        labels[frame, np.flatnonzero((labels[frame] == label).any((1, 2)))[-1] :] = 0
    heart = corrected(cine, {frame: labels[frame]})
    for key, structure in STRUCTURES.items():
        assert meshed(heart, cine, key)[frame] == pytest.approx((labels[frame] == structure.label).sum(), rel=0.04)


def test_a_structure_that_is_not_labelled_stays_the_networks(cine, found, labels):
    heart = corrected(cine, {frame: np.where(labels[frame] == 1, 0, labels[frame]) for frame in (ED, ES)})
    np.testing.assert_allclose(meshed(heart, cine, "rv"), meshed(found, cine, "rv"), rtol=0.03)


def test_labels_serve_where_the_network_finds_no_heart(cine, labels):
    noise = np.random.default_rng(0).rayleigh(size=cine.voxels[:2].shape)
    heart = corrected(replace(cine, voxels=noise, times_ms=None, keyframes_only=True), {0: labels[ED], 1: labels[ES]})
    np.testing.assert_allclose(meshed(heart, cine, "lv"), (labels[[ED, ES]] == 3).sum((1, 2, 3)), rtol=0.03)
