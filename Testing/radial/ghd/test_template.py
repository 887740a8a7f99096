import numpy as np
import pytest

from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.fit import is_sound
from cardiac4d.radial.ghd.template import eigenbasis, laplacian_edges

HALF_BALL = template.thicken(template.inner_sheet(10, 10, 10), 2)


@pytest.mark.parametrize("triangles", [template.wall_triangles(), template.cavity_triangles()])
def test_each_side_of_a_triangle_is_run_once_each_way(triangles):
    sides = list(zip(triangles.ravel(), np.roll(triangles, 1, axis=1).ravel(), strict=True))
    assert len(set(sides)) == len(sides)
    assert set(sides) == {side[::-1] for side in sides}


def test_the_cup_encloses_the_wall_and_its_capped_inner_sheet_the_cavity():
    cavity = enclosed_volume(template.cavity_points(HALF_BALL), template.cavity_triangles())
    wall = enclosed_volume(template.wall_points(HALF_BALL), template.wall_triangles())
    assert cavity == pytest.approx(2 / 3 * np.pi * 1000, rel=0.006)
    assert 1 < wall / (2 / 3 * np.pi * (12**3 - 1000)) < 1.06  # the rim bulges past the base


def test_the_modes_are_orthonormal_eigenvectors_of_the_mixed_laplacian():
    basis = eigenbasis(7, 7)
    ones = np.eye(49).reshape(49, 7, 7, 1)
    modes = np.stack([basis.displace(one)[0, : template.WALL_RINGS].ravel() for one in ones], axis=1)
    assert modes.T @ modes == pytest.approx(np.eye(49), abs=1e-5)
    first, second, weights = laplacian_edges()
    applied = np.zeros_like(modes)
    for one, other in ((first, second), (second, first)):
        np.add.at(applied, one, weights[:, None] * (modes[one] - modes[other]))
    assert np.abs(applied - modes * basis.eigenvalues.ravel()).max() < 1e-5


def test_sheets_that_pass_through_each_other_are_unsound(count_self_intersections):
    crossed = HALF_BALL.copy()
    crossed[:, template.INNER] *= 1 + 0.3 * np.sin(np.linspace(0, np.pi, template.INNER.stop))[:, None] ** 2
    assert is_sound(HALF_BALL)
    assert not is_sound(crossed)
    assert count_self_intersections(template.wall_points(HALF_BALL), template.wall_triangles()) == 0
    assert count_self_intersections(template.wall_points(crossed), template.wall_triangles()) > 0
