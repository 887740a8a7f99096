import numpy as np
import pytest

from cardiac4d.core.radial_case import RadialGrid


@pytest.mark.parametrize(
    ("index", "pixel", "point"),
    [(0, (128, 100), (0, 0, 0)), (0, (138, 104), (5, 0, 1)), (18, (138, 96), (0, 5, -1)), (36, (138, 100), (-5, 0, 0))],
)
def test_a_pixel_lies_where_the_design_puts_it(index, pixel, point):
    assert RadialGrid(37, 201, 256, (0.5, 0.25)).pixels_to_lps(index, pixel) == pytest.approx(point)


def test_points_go_to_pixels_and_back(a_small_echo):
    grid, points = a_small_echo.grid, np.random.default_rng(0).uniform(-10, 10, (100, 3))
    slices, pixels = grid.radial_to_pixels(points)
    assert slices.min() >= 0 and slices.max() <= grid.slices - 1
    np.testing.assert_allclose(grid.pixels_to_radial(slices, pixels), points, atol=1e-9)


def test_a_slice_is_a_right_handed_volume_on_the_same_pixels(a_small_echo):
    matrix = a_small_echo.grid.index_to_lps(4)
    assert (matrix @ (7, 9, 0, 1))[:3] == pytest.approx(a_small_echo.grid.pixels_to_lps(4, (7, 9)))
    assert np.linalg.det(matrix) > 0
