import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import label_image, rasterise

SHAPE = (9, 20, 24)
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


def convex(points):
    hull = ConvexHull(points)
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) < 0
    return BeatingMesh(points[None], np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices))


def box(low, high):
    return convex(np.add(low, CORNERS * np.subtract(high, low)).astype(float))


def joined(first, second, hollow=False):
    triangles = (second.triangles[:, ::-1] if hollow else second.triangles) + first.points.shape[1]
    return BeatingMesh(np.hstack([first.points, second.points]), np.vstack([first.triangles, triangles]))


def test_a_volume_has_the_leading_axes_of_the_points_and_the_sign_of_the_surface():
    mesh = box((0, 0, 0), (2, 3, 4))
    points = mesh.points[0] * np.array([[1, 2], [3, 4]])[..., None, None]
    assert enclosed_volume(points, mesh.triangles) == pytest.approx(24 * np.array([[1, 8], [27, 64]]))
    assert enclosed_volume(mesh.points[0], mesh.triangles[:, ::-1]) == pytest.approx(-24)


def test_a_small_volume_far_from_the_origin_keeps_its_digits():
    mesh = box((900, -900, 1500), (901, -899, 1502))
    assert enclosed_volume(mesh.points.astype(np.float32), mesh.triangles) == pytest.approx([2], rel=1e-9)


@pytest.mark.parametrize("slice_mm", [4.0, -4.0], ids=["right-handed", "left-handed"])
@pytest.mark.parametrize("size_mm", [5, 14], ids=["within the grid", "past its edges"])
def test_a_voxel_of_an_oblique_grid_is_set_exactly_when_its_centre_is_inside(slice_mm, size_mm):
    grid = np.eye(4)
    grid[:3, :3] = Rotation.from_rotvec([0.4, -0.9, 0.3]).as_matrix() @ [[1.5, 0.1, 0], [0, 2, 0.3], [0, 0, slice_mm]]
    grid[:3, 3] = (30, -70, 110)
    centres = np.indices(SHAPE)[::-1].transpose(1, 2, 3, 0) @ grid[:3, :3].T + grid[:3, 3]
    points = centres.mean(axis=(0, 1, 2)) + size_mm * np.random.default_rng(0).normal(size=(60, 3))
    faces = ConvexHull(points).equations
    expected = (centres @ faces[:, :3].T + faces[:, 3] < 0).all(axis=-1)
    assert 0 < expected.mean() < 1
    assert np.array_equal(rasterise(convex(points), grid, SHAPE)[0], expected)


def test_boxes_that_meet_on_voxel_centres_share_no_voxel_and_miss_none():
    left, right = (rasterise(box((x, 3, 1), (x + 5, 9, 4)), np.eye(4), SHAPE) for x in (2, 7))
    assert left.sum() == right.sum() == 5 * 6 * 3
    assert np.array_equal(left ^ right, rasterise(box((2, 3, 1), (12, 9, 4)), np.eye(4), SHAPE))


def test_a_hollow_stays_empty_and_an_overlap_stays_full():
    outer, inner = box((0.5, 0.5, 0.5), (10.5, 10.5, 6.5)), box((3.5, 3.5, 2.5), (5.5, 5.5, 4.5))
    assert rasterise(joined(outer, inner, hollow=True), np.eye(4), SHAPE).sum() == 600 - 8
    assert rasterise(joined(outer, inner), np.eye(4), SHAPE).sum() == 600


@pytest.mark.parametrize("low", [(-9, 2, 2), (40, 2, 2), (2, -9, 2), (2, 2, 30)])
def test_a_mesh_beside_the_grid_sets_nothing(low):
    assert not rasterise(box(low, np.add(low, 5)), np.eye(4), SHAPE).any()


def test_labels_are_acdcs_and_the_higher_wins_an_overlap():
    meshes = {key: box((x, 0, 0), (x + 3, 1, 1)) for key, x in (("lv", 4), ("rv", 0), ("myo", 2))}
    labels = label_image(BeatingHeart(meshes, np.array([0, 0, 1.0])), np.eye(4), (1, 1, 8))
    assert labels.ravel().tolist() == [1, 1, 2, 2, 3, 3, 3, 0]
