import numpy as np
import pytest
import torch

from cardiac4d.geometry.surface import Surface
from cardiac4d.geometry.tet_grid import TetGrid
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.doubts import disagreements
from cardiac4d.tetheart.networks.encoder import REACH
from cardiac4d.tetheart.networks.motion import Cage, Observation, Rest
from cardiac4d.tetheart.nudge import nudge
from cardiac4d.tetheart.reference import Reference
from cardiac4d.tetheart.refine import onto_contours, smooth_cycle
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


@pytest.fixture(scope="module")
def reference():
    observation = Observation(torch.zeros(1, 1, 2, 2, 2), cylinders()[None], level_planes(HEIGHTS))
    cage = Cage.around(surfaces_of(observation.contour_stack(0)), (16, 22, 22))
    return Reference(
        0, torch.eye(4), torch.zeros(1, 8), observation, observation.contour_stack(0), Rest.of(cage, observation)
    )


def test_contour_stacks_hold_the_volume_of_their_slices():
    stack = ContourStack.through(cylinders(), HEIGHTS)
    lv, epicardium, rv = np.pi * STEP * np.array([6 * 0.3**2, 7 * 0.45**2, 5 * 0.25**2])
    np.testing.assert_allclose(stack.volumes, [lv, epicardium, rv], rtol=0.005)
    np.testing.assert_allclose([s.volume() for s in surfaces_of(stack)], [lv, epicardium - lv, rv], rtol=0.03)


def test_refined_meshes_follow_ripples_finer_than_the_pull(reference):
    points = plane_points(level_planes(HEIGHTS), 96)
    ripples = 0.012 * torch.cos(9 * torch.atan2(points[..., 1], points[..., 0] - 0.2))
    contours = ContourStack.through(cylinders() + ripples / REACH, HEIGHTS)
    lv = onto_contours(reference, [surface.points[None] for surface in reference.cage.surfaces], [contours])[0][0]
    side = lv[(lv[:, 2] > HEIGHTS[3]) & (lv[:, 2] < HEIGHTS[6])]
    assert contours.distance_to(0, side).std() < 0.3 * ripples.std()


def test_an_empty_slice_in_the_middle_is_bridged():
    stack = ContourStack.through(cylinders(lv=[2, 3, 4, 6, 7]), HEIGHTS)
    assert surfaces_of(stack)[0].volume() == pytest.approx(np.pi * STEP * 6 * 0.3**2, rel=0.03)
    assert stack.volumes[0] == pytest.approx(np.pi * STEP * 6 * 0.3**2, rel=0.005)


def test_a_stray_blob_beyond_the_base_is_left_out():
    distances = cylinders()
    distances[0, 0, 10:16, 10:16] = -0.1
    torch.testing.assert_close(
        ContourStack.through(distances, HEIGHTS).ends, ContourStack.through(cylinders(), HEIGHTS).ends
    )


@pytest.mark.parametrize("radius", [0.28, 0.33])
def test_an_atrium_beyond_an_empty_slice_is_left_out_with_a_doubt(radius, reference):
    distances = cylinders()
    distances[0, 0] = cylinders(radius=radius)[0, 2]
    stack, surfaces = ContourStack.through(distances, HEIGHTS), reference.cage.surfaces
    torch.testing.assert_close(stack.ends, reference.contours.ends)
    (doubt,) = disagreements(surfaces, [surface.points[None] for surface in surfaces], {0: stack})
    assert "no left ventricle, and was taken for an atrium" in doubt


def test_refinement_pulls_still_meshes_onto_a_narrower_cavity(reference):
    contours, surfaces = (
        [reference.contours, ContourStack.through(cylinders(radius=0.24), HEIGHTS)],
        reference.cage.surfaces,
    )
    lv, wall, _ = onto_contours(reference, [surface.points.expand(2, -1, -1) for surface in surfaces], contours)
    cavity = np.pi * STEP * 6 * 0.24**2
    assert Surface(lv[1], surfaces[0].triangles).volume() == pytest.approx(cavity, rel=0.03)
    assert Surface(wall[1], surfaces[1].triangles).volume() == pytest.approx(
        np.pi * STEP * 7 * 0.45**2 - cavity, rel=0.03
    )


def test_a_mesh_that_stays_behind_its_contours_is_doubted():
    contours = {0: ContourStack.through(cylinders(), HEIGHTS), 1: ContourStack.through(cylinders(radius=0.2), HEIGHTS)}
    surfaces = surfaces_of(contours[0])
    (doubt,) = disagreements(surfaces, [surface.points.expand(2, -1, -1) for surface in surfaces], contours)
    assert "left ventricle" in doubt
    assert "frame 1" in doubt


@pytest.mark.parametrize("share_of_beat", [1, 0.6])
def test_smoothing_takes_out_a_blip_and_keeps_the_ends_of_a_partial_beat_apart(share_of_beat, reference):
    surfaces = reference.cage.surfaces
    scale = 0.9 + 0.1 * torch.cos(torch.arange(20) / 20 * 2 * torch.pi * share_of_beat)
    blip = 0.02 * (torch.arange(20) == 8)
    lv = smooth_cycle(reference, [surface.points * (scale + blip)[:, None, None] for surface in surfaces])[0]
    assert (lv.flatten(1).norm(dim=1) / surfaces[0].points.norm() - scale).abs().max() < 0.011


def test_a_nudge_puts_the_cavity_on_the_slice_that_was_seen_and_fades_away_from_it(reference):
    seen = Observation(None, cylinders(radius=0.26)[None, :, 3:4], level_planes(HEIGHTS[3:4]))
    before = [surface.points for surface in reference.cage.surfaces]
    lv, _, rv = nudge(reference, before, reference.cage.nodes, seen)
    radii = (lv[:, :2] - torch.tensor([0.2, 0])).norm(dim=1)
    assert radii[(lv[:, 2] - HEIGHTS[3]).abs() < 0.03].mean() == pytest.approx(0.26, abs=0.006)
    assert radii[(lv[:, 2] - HEIGHTS[7] + 0.03).abs() < 0.03].mean() == pytest.approx(0.3, abs=0.012)
    torch.testing.assert_close(rv, before[2], atol=0.006, rtol=0)
