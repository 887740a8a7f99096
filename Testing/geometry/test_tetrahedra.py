import numpy as np
import pytest
import torch

from cardiac4d.geometry.surface import Surface, tidy
from cardiac4d.geometry.tet_grid import TetGrid, marching_tetrahedra

UNIT = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
ONE_TET = torch.tensor([[0, 1, 2, 3]])


def a_grid(cells=(14, 16, 18)):
    return TetGrid(cells, torch.device("cpu"))


def is_closed_and_consistent(triangles):
    edges = [tuple(edge) for edge in triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()]
    return len(set(edges)) == len(edges) and set(edges) == {(b, a) for a, b in edges}


def test_one_tetrahedron_worked_by_hand():
    (points,), (triangles,) = marching_tetrahedra(UNIT[None], ONE_TET, torch.tensor([[-1.0, 1, 3, 1]]))
    assert points.tolist() == [[0.5, 0, 0], [0, 0.25, 0], [0, 0, 0.5]]
    assert triangles.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("case", range(1, 15))
def test_every_sign_pattern_faces_the_positive_side(case):
    sdf = torch.tensor([1.0 if case >> corner & 1 else -1.0 for corner in range(4)])
    (points,), (triangles,) = marching_tetrahedra(UNIT[None], ONE_TET, sdf[None])
    assert len(triangles) == (2 if sdf.sum() == 0 else 1)
    assert (Surface(points, triangles).area_vectors() @ (sdf[1:] - sdf[0]) > 0).all()


def test_positions_are_differentiable_in_the_vertices_and_the_distances():
    vertices = UNIT.double()[None].requires_grad_()
    sdf = torch.tensor([[-1.0, -0.4, 0.7, 0.5]], dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda v, s: marching_tetrahedra(v, ONE_TET, s)[0][0], (vertices, sdf))


def test_it_gives_the_surface_that_kaolin_does():
    conversions = pytest.importorskip("kaolin.ops.conversions", reason="kaolin is not installed")
    generator = torch.Generator().manual_seed(0)
    vertices = (UNIT + 0.1 * torch.rand(50, 4, 3, generator=generator)).reshape(1, -1, 3)
    tets, sdf = torch.arange(200).view(50, 4), torch.randn(1, 200, generator=generator)
    ours = Surface(*(part[0] for part in marching_tetrahedra(vertices, tets, sdf)))
    theirs = Surface(*(part[0] for part in conversions.marching_tetrahedra(vertices, tets, sdf)))
    torch.testing.assert_close(ours.points, theirs.points)
    assert ours.triangles.shape == theirs.triangles.shape
    # A quadrilateral is flat, so either diagonal gives the same area, side and volume.
    torch.testing.assert_close(ours.area_vectors().sum(0), theirs.area_vectors().sum(0))
    torch.testing.assert_close(ours.volume(), theirs.volume())


def test_a_sphere_comes_out_closed_with_its_volume():
    grid = a_grid()
    sphere = Surface(*grid.surface(grid.vertices.norm(dim=1) - 0.8))
    assert is_closed_and_consistent(sphere.triangles)
    assert sphere.volume() == pytest.approx(4 / 3 * np.pi * 0.8**3, rel=0.02)


def test_any_field_comes_out_closed_even_where_it_reaches_the_grids_edge():
    grid = a_grid((5, 6, 7))
    noise = torch.randn(len(grid.vertices), generator=torch.Generator().manual_seed(0))
    assert is_closed_and_consistent(grid.surface(noise)[1])


def test_barycentric_weights_give_the_points_back():
    grid = a_grid()
    points = torch.rand(500, 3, generator=torch.Generator().manual_seed(0)) * 2 - 1
    corners, weights = grid.embed(points)
    assert weights.min() >= -1e-6
    torch.testing.assert_close((grid.vertices[corners] * weights[..., None]).sum(1), points)


def test_the_neighbour_mean_has_the_right_gradient_on_part_of_a_grid():
    grid = a_grid((3, 3, 3))
    graph = grid.graph((grid.vertices.sum(1) < 0.5).nonzero()[:, 0])
    values = torch.rand(len(graph.neighbours), 2, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(graph.mean, values)


def test_tidying_drops_an_island_and_keeps_the_volume():
    grid = a_grid((24, 24, 24))
    body = grid.vertices.norm(dim=1) - 0.6
    island = (grid.vertices - 0.75).norm(dim=1) - 0.1
    tidied = tidy(Surface(*grid.surface(body.minimum(island))))
    assert is_closed_and_consistent(tidied.triangles)
    assert tidied.points.norm(dim=1).max() < 0.62
    assert tidied.volume() == pytest.approx(Surface(*grid.surface(body)).volume().item(), rel=0.005)
