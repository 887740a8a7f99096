from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.results.export.carry import carry
from cardiac4d.results.export.stuffing import EDGES, boundary, fill, volumes


@pytest.fixture(scope="module")
def wall(a_small_phantom):
    mesh = a_small_phantom.heart.meshes["myo"]
    return replace(mesh, points=mesh.points[[0, 2]])


@pytest.fixture(scope="module")
def filled(wall):
    return fill(wall.points[0], wall.triangles)


def test_the_tetrahedra_meet_face_to_face_within_one_closed_surface(filled):
    faces = boundary(filled[1])
    edges, uses = np.unique(np.sort(faces[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)), axis=0, return_counts=True)
    assert set(uses) == {2}
    assert len(np.unique(faces)) - len(edges) + len(faces) == 2


def test_none_is_a_sliver(filled):
    nodes, tets = filled
    normals = np.linalg.inv(np.concatenate([nodes[tets], np.ones((len(tets), 4, 1))], -1))[:, :3]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    dihedral = np.degrees(np.arccos(-(normals[..., EDGES[:, 0]] * normals[..., EDGES[:, 1]]).sum(1)))
    assert dihedral.min() > 10 and dihedral.max() < 165


def test_they_follow_the_wall_with_its_volume(wall, filled):
    nodes, tets = filled
    moved = carry(nodes, tets, wall, 0)
    np.testing.assert_allclose(moved[0], nodes, atol=1e-6)
    for frame, points in zip(moved, wall.points, strict=True):
        assert volumes(frame, tets).min() > 0
        assert volumes(frame, tets).sum() == pytest.approx(enclosed_volume(points, wall.triangles), rel=0.02)
        np.testing.assert_allclose([frame.min(0), frame.max(0)], [points.min(0), points.max(0)], atol=1)


def test_a_surface_that_folds_through_itself_turns_none_inside_out(wall, filled):
    points = wall.points.copy()
    poked = np.linalg.norm(points[1] - points[1, len(points[1]) // 4], axis=1) < 5
    points[1, poked] += 25 * np.array([0.6, 0.8, 0])
    nodes, tets = filled
    assert volumes(carry(nodes, tets, replace(wall, points=points), 0)[1], tets).min() > 0


def test_a_place_thinner_than_the_lattice_is_not_left_as_a_hole():
    ball = np.random.default_rng(0).normal(size=(3000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    triangles = ConvexHull(ball).simplices
    inwards = np.linalg.det(ball[triangles]) < 0
    triangles[inwards] = triangles[inwards, ::-1]
    dimpled = 20 * ball
    dimpled[:, 2] *= 0.01 + 0.5 * (1 - ball[:, 2] ** 2)
    faces = boundary(fill(dimpled, triangles)[1])
    assert len(np.unique(faces)) - len(faces) / 2 == 2
