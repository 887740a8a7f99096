import numpy as np
import pytest
import torch
from torch.nn import functional

from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.radial.contours.shapes import WallContour, contour_mask
from cardiac4d.radial.contours.trace import trace_wall
from cardiac4d.radial.scope.thickness import thicken_in_systole

GRID = RadialGrid(1, 128, 112, (1, 1))
U = np.array([(-24, 42), (-27, 0), (-16, -33), (0, -42), (16, -33), (27, 0), (24, 42)])


def ventricle(scale, share):
    """Layers with a wall of this share of the length."""
    mask = contour_mask(WallContour(scale * U, scale * np.ptp(U[:, 1]) * share / (1 - share)), GRID)
    return functional.avg_pool2d(torch.from_numpy(np.stack([mask == CAVITY, mask > 0])).float(), 3, 1, 1)


def wall_share(layers):
    cavity, whole = layers.numpy() > 0.5
    return trace_wall(np.where(cavity, CAVITY, WALL * whole).astype(np.uint8), GRID).thickness_mm / whole.any(1).sum()


@pytest.mark.parametrize(
    ("shrunk", "drawn", "wanted"),
    [
        (0.84, (0.1, 0.1), (0.1, 0.125)),
        (0.84, (0.1, 0.15), (0.1, 0.15)),
        (1, (0.1, 0.1), (0.1, 0.1)),
        (0.84, (0.144, 0.144), (0.11, 0.137)),
    ],
    ids=["too little thickening", "much thickening", "no beat", "too thick"],
)
def test_the_wall_thickens_at_least_as_feecho4d_s_does_inside_the_same_outer_border(shrunk, drawn, wanted):
    layers = torch.stack([ventricle(1, drawn[0]), ventricle(shrunk, drawn[1])])[:, None]
    outer = layers[:, :, 1].clone()
    thicken_in_systole(layers, torch.ones(2, 1, dtype=torch.bool), torch.ones(2), boxed=True)
    assert [wall_share(frame[0]) for frame in layers] == pytest.approx(wanted, abs=0.008)
    assert torch.equal(layers[:, :, 1], outer)


def test_with_no_boxes_it_thickens_about_its_middle_and_stays_open_at_the_base():
    layers = torch.stack([ventricle(1, 0.11), ventricle(0.8, 0.11)])[:, None]
    before = (layers[1, 0] > 0.5).sum((1, 2))
    thicken_in_systole(layers, torch.ones(2, 1, dtype=torch.bool), torch.ones(2), boxed=False)
    assert [wall_share(frame[0]) for frame in layers] == pytest.approx((0.1, 0.125), abs=0.008)
    cavity_gain, whole_gain = (layers[1, 0] > 0.5).sum((1, 2)) - before
    assert 0.5 < -cavity_gain / whole_gain < 1.5
    below_the_middle = layers[:, 0, :, 64:, 56] > 0.5
    assert torch.equal(below_the_middle[:, 0], below_the_middle[:, 1])
