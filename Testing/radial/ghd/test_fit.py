from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.evaluation.echo import cavity_ml, roughen
from cardiac4d.evaluation.metrics import dice
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.fit import fill_angles, fit_frame, to_heart
from cardiac4d.radial.masks import mesh_masks

ALL = np.ones(37, bool)
FOUR = np.isin(np.arange(37), [0, 9, 18, 27])
ES = 1


@pytest.fixture(scope="module")
def phantom():
    return echo_phantom(frames=2, pixels=160, oval=0.12, bend=0.05, seed=7)


@pytest.fixture(scope="module")
def case(phantom):
    return phantom.case(images=False)


@pytest.fixture
def check(count_self_intersections):
    def check(fit, grid, true_ml, tolerance):
        meshes = to_heart([fit], grid).meshes
        assert enclosed_volume(meshes["lv"].points[0], meshes["lv"].triangles) / 1000 == pytest.approx(
            true_ml, rel=tolerance
        )
        assert [count_self_intersections(mesh.points[0], mesh.triangles) for mesh in meshes.values()] == [0, 0]

    return check


def wall_dice(fit, masks, grid):
    return dice(mesh_masks(to_heart([fit], grid), grid)[0] == WALL, masks == WALL)


def upside_down(masks):
    return masks[:, ::-1]


def with_islands(masks):
    masks[:, 5:25, 5:25] = masks[::3, 78:82, 78:82] = WALL
    masks[:, 130:155, 130:155] = CAVITY
    return masks


def with_specks(masks):
    random = np.random.default_rng(0)
    return np.where(random.random(masks.shape) < 0.01, random.choice(np.uint8([0, CAVITY, WALL]), masks.shape), masks)


def with_a_gap(masks):
    side = masks[:, 72:86, :80]
    side[side == WALL] = 0
    return masks


def with_a_wild_slice(masks):
    masks[11] = np.roll(masks[11], (15, 20), (0, 1))
    return masks


def from_a_soft_brush(masks):
    """Half-covered pixels round the wall have the cavity's grey."""
    blurred = ndimage.gaussian_filter(masks.astype(float), (0, 0.8, 0.8))
    return np.uint8([0, CAVITY, WALL])[np.digitize(blurred, (64, 192))]


@pytest.mark.parametrize("drawn", [ALL, FOUR], ids=["all", "four"])
@pytest.mark.parametrize(
    "shape",
    [{}, {"tilt_degrees": 30, "off_centre_mm": 2}, {"width": 0.9, "ef_percent": 78}, {"width": 0.45, "pixels": 101}],
    ids=str,
)
def test_the_mesh_matches_the_ventricle(shape, drawn, check):
    phantom = echo_phantom(**{"frames": 2, "pixels": 160, **shape})
    masks, grid = phantom.case(images=False).masks[ES], phantom.grid
    fit = fit_frame(masks, drawn, grid)
    check(fit, grid, cavity_ml(masks, grid), 0.02)
    assert wall_dice(fit, masks, grid) > 95
    assert to_heart([fit], grid).long_axis @ phantom.heart.long_axis > 0.99
    assert not fit.is_poor


@pytest.mark.parametrize(
    "spoil", [upside_down, with_islands, with_specks, with_a_gap, with_a_wild_slice, from_a_soft_brush]
)
def test_a_flaw_in_the_masks_leaves_the_volume_as_it_was(spoil, phantom, case, check):
    masks = spoil(case.masks[ES].copy())
    as_given = masks.copy()
    check(fit_frame(masks, ALL, case.grid), case.grid, phantom.volumes_ml["lv"][ES], 0.015)
    assert np.array_equal(masks, as_given)


def test_very_ragged_masks_give_a_sound_mesh_that_is_known_to_be_poor(case, check):
    masks = roughen(case, seed=0, pixels=2.5).masks[ES]
    fit = fit_frame(masks, ALL, case.grid)
    check(fit, case.grid, cavity_ml(masks, case.grid), 0.02)
    assert fit.is_poor


def test_pixels_need_not_be_square(phantom, case, check):
    grid = replace(case.grid, rows=80, pixel_mm=(case.pixel_mm[0], 2 * case.pixel_mm[1]))
    check(fit_frame(case.masks[ES, :, ::2], ALL, grid), grid, phantom.volumes_ml["lv"][ES], 0.01)


def test_one_slice_is_enough_for_a_preview(phantom, case, check):
    check(fit_frame(case.masks[ES], np.arange(37) == 5, case.grid), case.grid, phantom.volumes_ml["lv"][ES], 0.3)


def test_the_last_slice_counts_only_without_the_first(case):
    masks = case.masks[ES].copy()
    expected = fit_frame(masks, ALL, case.grid).cup
    assert fit_frame(masks, FOUR[::-1], case.grid).cup == pytest.approx(fit_frame(masks, FOUR, case.grid).cup, abs=0.2)
    masks[-1] = np.roll(masks[-1], 3, axis=0)
    assert np.array_equal(fit_frame(masks, ALL, case.grid).cup, expected)


def test_four_drawn_angles_fill_the_rest_and_stay_as_drawn(case):
    masks = case.masks[ES] * FOUR[:, None, None]
    filled = fill_angles(masks, FOUR, case.grid, fit_frame(masks, FOUR, case.grid))
    assert np.array_equal(filled[FOUR], masks[FOUR])
    assert np.array_equal(filled[-1, :, 1:], masks[0, :, :0:-1])
    assert min(dice(one == WALL, other == WALL) for one, other in zip(filled, case.masks[ES], strict=True)) > 95


def test_vertices_keep_their_place_on_the_wall_through_the_beat():
    phantom = echo_phantom(frames=16, pixels=160)
    heart = to_heart([fit_frame(masks, ALL, phantom.grid) for masks in phantom.case(images=False).masks], phantom.grid)
    fitted, true = heart.meshes["myo"].points, phantom.heart.meshes["myo"].points
    _, tissue = KDTree(true[0]).query(fitted[0])
    offsets = fitted - true[:, tissue]
    slips_mm = np.abs((offsets - offsets[0]) @ heart.long_axis)  # twist leaves no trace in a mask
    assert np.ptp(true @ heart.long_axis, axis=0).max() > 2.5
    assert slips_mm.mean(axis=1).max() < 0.3
    assert slips_mm[-1].mean() < 0.15


def test_vertices_move_with_a_ventricle_that_only_shifts(case):
    before, after = (fit_frame(np.roll(case.masks[0], rows, axis=1), ALL, case.grid).cup for rows in (0, 7))
    assert after - before == pytest.approx(
        np.broadcast_to([[[0]], [[0]], [[7 * case.pixel_mm[1]]]], after.shape), abs=0.01
    )


def not_ventricles(masks):
    radius = np.hypot(*np.indices(masks.shape[1:]) - 80)
    random = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(random.normal(size=masks.shape), (0, 6, 6))
    labels = np.uint8([0, CAVITY, WALL])
    return {
        "empty": np.zeros_like(masks),
        "wall alone": masks * (masks == WALL),
        "cavity alone": masks * (masks == CAVITY),
        "labels swapped": np.select([masks == WALL, masks == CAVITY], labels[1:]),
        "short axis": np.broadcast_to(np.select([radius < 25, radius < 35], labels[1:]), masks.shape),
        "noise": random.choice(labels, masks.shape),
        "blobs": labels[np.digitize(blobs, (0, 0.04))],
        "either way up": np.where(np.arange(37)[:, None, None] % 2, masks, masks[:, ::-1]),
    }


def test_masks_that_cannot_be_a_ventricle_are_refused(case):
    for name, masks in not_ventricles(case.masks[0]).items():
        with pytest.raises(Refusal, match=f"The masks of {name} .*; draw"):
            fit_frame(masks.astype(np.uint8), FOUR, case.grid, name)


def test_the_papers_objective_draws_a_misplaced_mesh_towards_the_masks(case):
    from cardiac4d.radial.ghd.reference import descend

    masks, fit = case.masks[0], fit_frame(case.masks[0], ALL, case.grid)
    misplaced = replace(fit, cup=fit.cup + np.float32([0.3, 0, 0])[:, None, None])
    moved = replace(fit, cup=descend(misplaced.cup, masks, np.arange(37), case.grid, steps=30, points=2000))
    assert wall_dice(moved, masks, case.grid) > wall_dice(misplaced, masks, case.grid) + 1


def test_the_differentiable_voxelisation_is_one_in_the_wall_alone():
    import torch

    from cardiac4d.geometry.surface import Surface
    from cardiac4d.radial.ghd.reference import occupancy

    points = template.wall_points(template.thicken(template.inner_sheet(1, 1, 1), 0.3))
    wall = Surface(torch.tensor(points), torch.tensor(template.wall_triangles()))
    queries = torch.tensor(np.outer([0.5, 0.85, 1.15, 1.45], (0.6, 0, 0.8)))
    assert occupancy(wall, queries).tolist() == pytest.approx([0, 0, 1, 0], abs=0.03)
