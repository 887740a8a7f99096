import numpy as np
import pytest
import torch

from cardiac4d.geometry.surface import Surface
from cardiac4d.geometry.tet_grid import TetGrid
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import REACH
from cardiac4d.tetheart.view import level_planes, plane_points

HEIGHTS = torch.linspace(-0.7, 0.7, 11)
STEP = 0.14


def cylinders(lv=range(2, 8), radius=0.3):
    """Contours of an LV on these slices, with a wall that goes one slice further and an RV beside it."""
    points = plane_points(level_planes(HEIGHTS), 96)[..., :2]
    distances = torch.ones(3, len(HEIGHTS), 96, 96)
    wall = range(min(lv), max(lv) + 2)
    for border, (slices, centre, size) in enumerate([(lv, 0.2, radius), (wall, 0.2, 0.45), (range(2, 7), -0.55, 0.25)]):
        circle = (points - torch.tensor([centre, 0])).norm(dim=-1) - size
        distances[border, list(slices)] = (circle[list(slices)] / REACH).clamp(-1, 1)
    return distances


def surfaces_of(stack):
    grid = TetGrid((32, 48, 48), torch.device("cpu"))
    return [Surface(*grid.surface(field)) for field in stack.distances_at(grid.vertices)]


def test_contour_stacks_hold_the_volume_of_their_slices():
    stack = ContourStack.through(cylinders(), HEIGHTS)
    lv, epicardium, rv = np.pi * STEP * np.array([6 * 0.3**2, 7 * 0.45**2, 5 * 0.25**2])
    np.testing.assert_allclose([s.volume() for s in surfaces_of(stack)], [lv, epicardium - lv, rv], rtol=0.03)


def test_an_empty_slice_in_the_middle_is_bridged():
    stack = ContourStack.through(cylinders(lv=[2, 3, 4, 6, 7]), HEIGHTS)
    assert surfaces_of(stack)[0].volume() == pytest.approx(np.pi * STEP * 6 * 0.3**2, rel=0.03)


def test_a_stray_blob_beyond_the_base_is_left_out():
    distances = cylinders()
    distances[0, 0, 10:16, 10:16] = -0.1
    torch.testing.assert_close(
        ContourStack.through(distances, HEIGHTS).ends, ContourStack.through(cylinders(), HEIGHTS).ends
    )
