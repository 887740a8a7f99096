from collections import Counter

import numpy as np
import pytest

from cardiac4d.geometry.rasterise import label_image
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.phantom.cycle import contraction

SMALL = {"frames": 4, "size": (64, 72), "pixel_mm": 2.5}


def labels_of(phantom):
    return label_image(phantom.heart, phantom.sequence.index_to_lps, phantom.sequence.voxels.shape[1:])


@pytest.fixture(scope="module")
def a_phantom():
    return cmr_phantom(**SMALL)


@pytest.mark.parametrize("structure", ["lv", "myo", "rv"])
def test_each_mesh_is_closed_and_consistently_wound(a_phantom, structure):
    triangles = a_phantom.heart.meshes[structure].triangles.tolist()
    edges = Counter(edge for a, b, c in triangles for edge in [(a, b), (b, c), (c, a)])
    assert all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items())


@pytest.mark.parametrize(("ef_percent", "scale"), [(60, 1), (25, 1.2), (75, 0.8)])
def test_the_volumes_are_those_asked_for(ef_percent, scale):
    volumes = cmr_phantom(**SMALL, ef_percent=ef_percent, heart_scale=scale).volumes_ml
    assert volumes["lv"][0] == pytest.approx(140 * scale**3)
    assert 100 * (1 - volumes["lv"].min() / volumes["lv"].max()) == pytest.approx(ef_percent)
    assert np.ptp(volumes["rv"]) == pytest.approx(np.ptp(volumes["lv"]))
    assert volumes["myo"] == pytest.approx(118 * scale**3)


def test_the_volumes_are_those_of_the_voxels_inside_the_meshes():
    phantom = cmr_phantom(frames=2, slices=105, slice_mm=1, size=(60, 66), pixel_mm=2)
    labels = labels_of(phantom)
    for value, structure in enumerate(["rv", "myo", "lv"], 1):
        assert (labels == value).sum((1, 2, 3)) * 4e-3 == pytest.approx(phantom.volumes_ml[structure], rel=0.02)


@pytest.mark.parametrize(
    "options", [{}, {"turn_degrees": 125, "base_first": True}, {"long_axis": (0, -1, 0), "heart_scale": 1.1}]
)
def test_the_images_show_bright_blood_and_a_dark_wall_where_the_meshes_are(options):
    phantom = cmr_phantom(**SMALL, **options)
    for voxels, labels in zip(phantom.sequence.voxels, labels_of(phantom), strict=True):
        wall = np.percentile(voxels[labels == 2], 85)
        assert np.median(voxels[labels == 3]) > 2 * wall
        assert np.median(voxels[labels == 1]) > 2 * wall


def test_the_base_descends_and_the_apex_stays(a_phantom):
    heights = a_phantom.heart.meshes["myo"].points @ a_phantom.heart.long_axis
    assert 9 < np.ptp(heights.min(1)) < 15
    assert np.ptp(heights.max(1)) == pytest.approx(0, abs=1e-6)


def test_the_heart_lies_as_in_a_patient(a_phantom):
    left, posterior, _ = a_phantom.heart.meshes["lv"].points.mean((0, 1)) - a_phantom.heart.meshes["rv"].points.mean(
        (0, 1)
    )
    assert left > 10 and posterior > 10
    assert np.sign(a_phantom.heart.long_axis).tolist() == [1, -1, -1]


def test_the_ventricle_fills_early_pauses_and_is_topped_up_by_the_atrium():
    filling = -np.diff(contraction(100))
    assert contraction(100).argmax() == 35
    assert filling[40:64].max() > filling[80:].max() > 3 * filling[64:80].max() > 0


def test_a_later_start_rolls_the_cycle(a_phantom):
    late = cmr_phantom(**SMALL, start_phase=0.25)
    assert late.volumes_ml["lv"] == pytest.approx(np.roll(a_phantom.volumes_ml["lv"], -1))


def test_the_seed_sets_the_images_and_not_the_heart(a_phantom):
    other = cmr_phantom(**SMALL, seed=1)
    assert np.array_equal(cmr_phantom(**SMALL).sequence.voxels, a_phantom.sequence.voxels)
    assert not np.array_equal(other.sequence.voxels, a_phantom.sequence.voxels)
    assert np.array_equal(other.heart.meshes["rv"].points, a_phantom.heart.meshes["rv"].points)
