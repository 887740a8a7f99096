"""A user's labels in place of the network's contours, on the phantom."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cardiac4d.core.structures import STRUCTURES, VENTRICULAR
from cardiac4d.evaluation.soundness import soundness
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.tetheart.correction import corrected, follow_labels
from cardiac4d.tetheart.tracker import shared_tracker

ED, ES = 0, 2


@pytest.fixture(scope="module")
def phantom():
    return cmr_phantom(frames=6, seed=2)


@pytest.fixture(scope="module")
def cine(phantom):
    return phantom.sequence


@pytest.fixture(scope="module")
def found(cine):
    return shared_tracker(device="cpu").reconstruct(cine)


def labels_of(heart, cine):
    return label_image(heart, cine.index_to_lps, cine.voxels.shape[1:])


@pytest.fixture
def labels(cine, found):
    return labels_of(found, cine)


def meshed(heart, cine, key):
    """(frames,), in voxels."""
    return enclosed_volume(heart.meshes[key].points, heart.meshes[key].triangles) / cine.spacing_mm.prod()


def widened(labels, label=3, into=2, slices=slice(None)):
    labels = labels.copy()
    labels[slices][(ndimage.binary_dilation(labels == label, np.ones((1, 3, 3))) & (labels == into))[slices]] = label
    return labels


def test_an_unchanged_drawing_changes_nothing(cine, found, labels):
    assert corrected(found, cine, ES, labels[ES], labels[ES].copy()).meshes is found.meshes


def test_a_wider_cavity_at_systole_is_followed_by_its_neighbours_and_leaves_diastole(cine, found, labels):
    drawn = widened(labels[ES])
    before, after = meshed(found, cine, "lv"), meshed(follow_labels(found, cine, {ES: drawn}), cine, "lv")
    assert after[ES] == pytest.approx((drawn == 3).sum(), rel=0.02)
    assert after[ED] == before[ED]
    assert np.all(after[[ES - 1, ES + 1]] > 1.03 * before[[ES - 1, ES + 1]])


def test_an_edit_of_one_slice_adds_what_was_drawn_there_and_leaves_the_ends(cine, found, labels):
    drawn = widened(labels[ES], slices=slice(5, 6))
    heart = corrected(found, cine, ES, labels[ES], drawn)
    gain = meshed(heart, cine, "lv")[ES] - meshed(found, cine, "lv")[ES]
    assert gain == pytest.approx((drawn == 3).sum() - (labels[ES] == 3).sum(), rel=0.02)
    assert np.mean((labels_of(heart, cine)[ES] == 3) != (drawn == 3)) < 0.3 * np.mean(drawn != labels[ES])
    moves = heart.meshes["lv"].points - found.meshes["lv"].points
    assert np.abs(moves @ heart.long_axis).max() < 0.05
    assert soundness(heart) == {"crossing_surfaces": 0, "tunnels": 0, "overlap_ml": pytest.approx(0, abs=0.1)}


def test_an_edit_of_the_rv_leaves_the_lv_and_a_frame_that_was_given_before(cine, found, labels):
    first = corrected(found, cine, ES + 1, labels[ES + 1], widened(labels[ES + 1], 1, 0))
    before = labels_of(first, cine)[ES]
    second = corrected(first, cine, ES, before, widened(before, 1, 0, slice(4, 7)))
    assert all(second.meshes[key] is found.meshes[key] for key in ("lv", "myo"))
    np.testing.assert_array_equal(second.meshes["rv"].points[ES + 1], first.meshes["rv"].points[ES + 1])
    assert meshed(second, cine, "rv")[ES] > meshed(first, cine, "rv")[ES] and set(second.given_labels) == {ES, ES + 1}


@pytest.mark.parametrize("frame", [ED, ES])
def test_a_basal_slice_that_is_rubbed_out_leaves_the_meshes(frame, cine, found, labels):
    for label in (3, 1):
        labels[frame, np.flatnonzero((labels[frame] == label).any((1, 2)))[-1] :] = 0
    heart = follow_labels(found, cine, {frame: labels[frame]})
    for key in VENTRICULAR:
        assert meshed(heart, cine, key)[frame] == pytest.approx(
            (labels[frame] == STRUCTURES[key].label).sum(), rel=0.04
        )
    assert not (labels_of(heart, cine)[frame] > 0)[~labels[frame].any((1, 2))].any()


def test_a_structure_that_is_not_labelled_stays_the_networks(cine, found, labels):
    given = {frame: widened(np.where(labels[frame] == 1, 0, labels[frame])) for frame in (ED, ES)}
    heart = follow_labels(found, cine, given)
    np.testing.assert_allclose(meshed(heart, cine, "rv"), meshed(found, cine, "rv"), rtol=0.002)


def test_meshes_that_are_not_the_models_can_be_corrected(phantom, cine):
    before = labels_of(phantom.heart, cine)[ES]
    heart = corrected(phantom.heart, cine, ES, before, drawn := widened(before, slices=slice(4, 7)))
    gain = (drawn == 3).sum() - (before == 3).sum()
    expected = meshed(phantom.heart, cine, "lv")[[ED, ES]] + np.array([0, gain])
    np.testing.assert_allclose(meshed(heart, cine, "lv")[[ED, ES]], expected, rtol=0.01)


def test_labels_serve_where_the_network_finds_no_heart(cine, labels):
    noise = np.random.default_rng(0).rayleigh(size=cine.voxels[:2].shape)
    two_frames = replace(cine, voxels=noise, times_ms=None, keyframes_only=True)
    heart = shared_tracker(device="cpu").reconstruct(two_frames, labels={0: labels[ED], 1: labels[ES]})
    np.testing.assert_allclose(meshed(heart, cine, "lv"), (labels[[ED, ES]] == 3).sum((1, 2, 3)), rtol=0.01)
