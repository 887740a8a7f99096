import math

import numpy as np
import pytest
import torch

from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.evaluation.metrics import dice
from cardiac4d.radial.contours.shapes import WallContour, contour_mask
from cardiac4d.radial.contours.trace import trace_wall
from cardiac4d.radial.scope.training.anatomy import simulate
from cardiac4d.radial.scope.training.examples import thin_wall

GRID = RadialGrid(1, 200, 200, (1, 1))


@pytest.mark.parametrize("seed", range(3))
def test_simulated_slices_cut_one_heart_with_a_dark_cavity_and_a_thin_wall(seed):
    torch.manual_seed(seed)
    layers = simulate(torch.tensor([0, math.pi / 36, math.pi]), 200).numpy()
    grey, cavity, whole = layers[:, 0], layers[:, 1] > 0.5, layers[:, 2] > 0.5
    wall = whole & ~cavity
    assert np.abs(layers[0] - layers[2, ..., ::-1]).mean() < 1e-3 and dice(wall[0], wall[1]) > 88
    assert grey[cavity].mean() < grey[wall].mean()
    thickness = trace_wall((CAVITY * cavity[0] + WALL * wall[0]).astype(np.uint8), GRID).thickness_mm
    assert 0.08 < thickness / whole[0].any(1).sum() < 0.16


def test_a_thick_wall_is_redrawn_thin_within_itself():
    points = np.array([(-35, 55), (-38, 0), (-22, -45), (0, -60), (22, -45), (38, 0), (35, 55)])
    thick = contour_mask(WallContour(points, 25), GRID)
    thin = thin_wall(thick, 0.1)
    assert trace_wall(thin, GRID).thickness_mm == pytest.approx(0.1 * thin.any(1).sum(), rel=0.12)
    assert (thick[thin == WALL] == WALL).mean() > 0.97
