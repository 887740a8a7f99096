"""The shipped weights on the phantom, with each slice moved as by a breath-hold of its own."""

from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.cmr import find_heart, run_cmr
from cardiac4d.evaluation.metrics import dice
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.results.read import read_results
from cardiac4d.tetheart.tracker import Tracker

PIXEL_MM = 2.0
# (slices, 2) as rows and columns. They have no drift, which could not be seen.
ZIGZAG = np.array([[0, 0, 2, -2, 1, -2, 1, -2, 2, 0, 0], [0, 1, -1, -1, 2, -2, 2, -1, -1, 1, 0]]).T
ONE_DEEP_BREATH = np.outer(np.arange(11) == 5, [6, 3])


@pytest.fixture(scope="module")
def tracker():
    return Tracker(device="cpu")


def phantom_of(**options):
    return cmr_phantom(frames=3, size=(96, 104), pixel_mm=PIXEL_MM, **options)


@pytest.fixture(scope="module")
def phantom():
    return phantom_of()


def moved(voxels, pixels):
    return np.stack([np.roll(voxels[:, n], move, (1, 2)) for n, move in enumerate(pixels)], 1)


def wall_of(heart, sequence):
    return rasterise(heart.meshes["myo"], sequence.index_to_lps, sequence.voxels.shape[1:])


def test_without_shifts_nothing_is_moved(tracker, phantom):
    heart = find_heart(tracker, phantom.sequence)
    assert heart.slice_shifts is None and heart.aligned is heart


@pytest.mark.parametrize("pixels", [ZIGZAG, ONE_DEEP_BREATH], ids=["zigzag", "one deep breath"])
def test_the_heart_lies_on_the_slices_and_the_aligned_one_on_the_true_heart(tracker, phantom, pixels):
    sequence = replace(phantom.sequence, voxels=moved(phantom.sequence.voxels, pixels))
    heart, truth = find_heart(tracker, sequence), wall_of(phantom.heart, sequence)
    assert dice(wall_of(heart, sequence), moved(truth, pixels)) > 85
    assert dice(wall_of(heart.aligned, sequence), truth) > dice(wall_of(heart, sequence), truth) + 3
    for mesh, aligned in zip(heart.meshes.values(), heart.aligned.meshes.values(), strict=True):
        volumes = [enclosed_volume(points, mesh.triangles) for points in (mesh.points, aligned.points)]
        assert volumes[1] == pytest.approx(volumes[0], rel=0.005)


def test_six_shifted_slices_18_mm_apart_are_measured_with_a_doubt_and_aligned(tracker, tmp_path):
    phantom, pixels = phantom_of(slices=6, slice_mm=18), np.array([[0, 2, -2, -2, 2, 0], [1, -2, 1, 1, -2, 1]]).T
    sequence = replace(phantom.sequence, voxels=moved(phantom.sequence.voxels, pixels))
    measurements = run_cmr(sequence, tmp_path, tracker=tracker, scene=False)
    assert measurements.ventricles["lv"].edv_ml == pytest.approx(140, rel=0.15)
    assert measurements.volumes_ml["lv"] == pytest.approx(phantom.volumes_ml["lv"], abs=20)
    assert any("18 mm apart" in warning for warning in measurements.warnings)

    heart, truth = read_results(tmp_path)[0], wall_of(phantom.heart, sequence)
    assert dice(wall_of(heart.aligned, sequence), truth) > dice(wall_of(heart, sequence), truth) + 5
    assert (tmp_path / "meshes-aligned" / "myo_002.vtp").exists()
