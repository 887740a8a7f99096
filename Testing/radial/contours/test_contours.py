import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.evaluation.metrics import dice
from cardiac4d.radial.contours.shapes import BorderContour, WallContour, contour_mask, from_pixels, to_pixels
from cardiac4d.radial.contours.trace import trace_borders, trace_contour, trace_wall

GRID = RadialGrid(37, 160, 161, (0.2, 0.2))
FLAT_PIXELS = RadialGrid(37, 260, 120, (0.25, 0.125))
A_U = WallContour(np.array([(-5, 9), (-6.5, 0), (-4, -8), (0, -11), (4, -8), (6, 0), (5, 8)]), 2.1)
UNEVEN = BorderContour(
    np.array([(-4, 9), (-5.5, 0), (0, -10), (5, 0), (4, 6)]), np.array([(-5.5, 9), (-9, 0), (0, -12), (6.5, 0), (7, 5)])
)


def half_circle(radius):
    angles = np.linspace(0, np.pi, 9)
    return radius * np.column_stack([np.cos(angles), -np.sin(angles)])


def area(mask, value, grid):
    return np.count_nonzero(mask == value) * np.prod(grid.pixel_mm)


@pytest.mark.parametrize("grid", [GRID, FLAT_PIXELS])
def test_a_u_has_its_thickness_round_ends_and_a_cavity_closed_between_them(grid):
    mask = contour_mask(WallContour(half_circle(10) + 0.05, 3), grid)
    assert area(mask, WALL, grid) == pytest.approx(np.pi * 10 * 3 + np.pi * 1.5**2, rel=0.01)
    assert area(mask, CAVITY, grid) == pytest.approx(np.pi * 8.5**2 / 2, rel=0.015)


def test_borders_enclose_the_wall_whichever_way_each_runs():
    inner, outer = half_circle(7) + 0.1, half_circle(10) + 0.1
    mask = contour_mask(BorderContour(inner, outer), GRID)
    assert area(mask, WALL, GRID) == pytest.approx(np.pi * (100 - 49) / 2, rel=0.01)
    assert area(mask, CAVITY, GRID) == pytest.approx(np.pi * 49 / 2, rel=0.01)
    for contour in (BorderContour(inner[::-1], outer), BorderContour(inner, outer[::-1])):
        assert np.count_nonzero(contour_mask(contour, GRID) != mask) <= 4


def test_a_u_drawn_backwards_or_with_a_doubled_click_is_the_same():
    mask = contour_mask(A_U, GRID)
    for points in (A_U.points[::-1], A_U.points[[0, 1, 1, 2, 3, 4, 5, 6, 6]]):
        assert np.array_equal(contour_mask(WallContour(points, A_U.thickness_mm), GRID), mask)


def test_a_contour_that_leaves_the_image_is_cut_at_its_border():
    whole = contour_mask(A_U, GRID)
    assert np.array_equal(contour_mask(A_U, RadialGrid(37, 60, 61, (0.2, 0.2))), whole[50:110, 50:111])


def test_points_are_millimetres_from_the_centre():
    assert to_pixels(np.array([1.0, -1.0]), FLAT_PIXELS).tolist() == [64, 122]
    assert from_pixels(np.array([64, 122]), FLAT_PIXELS).tolist() == [1, -1]


@pytest.mark.parametrize("grid", [GRID, FLAT_PIXELS])
@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("contour", [A_U, UNEVEN])
def test_a_mask_comes_back_as_a_contour_of_its_own_kind(contour, upside_down, grid):
    mask = contour_mask(contour, grid)[:: -1 if upside_down else 1]
    traced = trace_contour(mask, grid)
    assert type(traced) is type(contour)
    again = contour_mask(traced, grid)
    assert dice(again == WALL, mask == WALL) > 96
    assert dice(again == CAVITY, mask == CAVITY) > 98


def test_a_traced_u_has_few_points_and_the_walls_thickness():
    traced = trace_wall(contour_mask(A_U, GRID), GRID)
    assert len(traced.points) <= 9
    assert traced.thickness_mm == pytest.approx(2.1, abs=0.06)


def test_evening_the_wall_drops_islands_bridges_a_gap_and_levels_a_lump():
    clean = contour_mask(A_U, GRID)
    spoilt = clean.copy()
    spoilt[5:12, 5:12] = spoilt[70:74, 78:82] = spoilt[85:93, 113:119] = WALL
    spoilt[75:83, :70][spoilt[75:83, :70] == WALL] = 0
    even = contour_mask(trace_wall(spoilt, GRID), GRID)
    assert dice(even == WALL, clean == WALL) > 95
    assert not even[5:12, 5:12].any()
    assert (even[70:74, 78:82] == CAVITY).all()
    assert np.count_nonzero(even[79, :70] == WALL) >= 9


@pytest.mark.parametrize("trace", [trace_wall, trace_borders])
def test_a_mask_that_is_no_u_has_no_contour(trace):
    radius = np.hypot(*np.indices((160, 161)) - 80)
    ring = np.select([radius < 30, radius < 40], [CAVITY, WALL]).astype(np.uint8)
    for mask in (np.zeros_like(ring), ring):
        with pytest.raises(Refusal, match="draw one instead"):
            trace(mask, GRID)
