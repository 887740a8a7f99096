from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cardiac4d.core.heart import BY_A_STACK, BeatingHeart, BeatingMesh
from cardiac4d.evaluation.phantoms import cmr_truth, echo_truth, errors
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.measurements.short_axis import Cavity, axes_about
from cardiac4d.measurements.wall import measure_wall, strain_percent, wall_lengths
from cardiac4d.phantom.echo import echo_phantom

AROUND = 64
POSE = Rotation.from_rotvec([0.5, 1.1, -0.3]).as_matrix()


def revolved(*profiles):
    """A tilted heart whose wall, in each frame, is a closed (radius, height) profile turned about the long axis."""
    radius, height = np.array(profiles, float).transpose(2, 0, 1)[..., None]
    turn = np.arange(AROUND) * 2 * np.pi / AROUND
    points = np.stack(np.broadcast_arrays(radius * np.cos(turn), radius * np.sin(turn), height), -1)
    here = np.arange(points[0, ..., 0].size).reshape(-1, AROUND)
    beside, below, across = np.roll(here, -1, 1), np.roll(here, -1, 0), np.roll(here, (-1, -1), (0, 1))
    triangles = np.stack([here, beside, across, here, across, below], -1).reshape(-1, 3)
    wall = BeatingMesh(points.reshape(len(profiles), -1, 3) @ POSE.T + (40, -20, 300), triangles)
    return BeatingHeart({"lv": wall, "myo": wall}, POSE[:, 2])


def strain(heart, name="longitudinal"):
    volumes = {key: abs(enclosed_volume(mesh.points, mesh.triangles)) for key, mesh in heart.meshes.items()}
    return strain_percent(measure_wall(heart, volumes)[0][name], 0)[1]


def arc(radius, length):
    """A quarter ellipse from the base to the apex."""
    angle = np.linspace(0, np.pi / 2, 60)
    return np.column_stack([radius * np.cos(angle), length * np.sin(angle)])


def cup(radius, length, thickness, round_rim=False):
    angle = np.linspace(np.pi, 2 * np.pi, 21)[1:-1] if round_rim else np.empty(0)
    rim = thickness / 2 * np.column_stack([np.cos(angle) - 1, np.sin(angle)]) + (radius, 0)
    return np.vstack([arc(radius, length), arc(radius - thickness, length - thickness)[::-1], rim])


def length_of(line):
    return np.linalg.norm(np.diff(line, axis=0), axis=1).sum()


def test_strain_is_the_shortening_of_the_outer_wall_however_much_the_wall_thickens():
    heart = revolved(cup(35, 95, 8), cup(31, 78, 15))
    assert wall_lengths(heart)[0] == pytest.approx(length_of(arc(35, 95)), rel=0.002)
    expected = 100 * (length_of(arc(31, 78)) / length_of(arc(35, 95)) - 1)
    assert strain(heart) == pytest.approx(expected, abs=0.05)


def test_a_fetal_wall_with_round_ends_is_measured_to_the_middle_of_their_outer_side():
    heart = revolved(cup(7, 20, 2, round_rim=True), cup(6, 17, 2.2, round_rim=True))
    before, after = length_of(arc(7, 20)) + np.pi / 4, length_of(arc(6, 17)) + 1.1 * np.pi / 4
    assert strain(heart) == pytest.approx(100 * (after / before - 1), abs=0.1)


def test_an_open_apex_is_bridged_whatever_the_size_of_the_hole():
    heart = revolved([(30, 0), (15, 80), (9, 80), (22, 0)], [(27, 12), (12, 80), (1, 80), (14, 12)])
    before, after = np.hypot(15, 80) + 15, np.hypot(15, 68) + 12
    assert strain(heart) == pytest.approx(100 * (after / before - 1), abs=0.05)


def test_a_heart_that_only_shifts_and_turns_has_no_strain():
    heart = revolved(cup(35, 95, 8), cup(35, 95, 8))
    points = heart.meshes["myo"].points
    points[1] = points[1] @ Rotation.from_rotvec(0.3 * heart.long_axis).as_matrix() + (9, -4, 6)
    assert strain(heart) == pytest.approx(0, abs=0.02)


def test_a_spike_in_a_few_planes_is_trimmed_away():
    heart = revolved(cup(35, 95, 8), cup(35, 95, 8))
    heart.meshes["myo"].points[1, 20 * AROUND : 20 * AROUND + 3] += 30 * POSE[:, 0]
    assert strain(heart) == pytest.approx(0, abs=0.05)


def test_circumferential_strain_is_the_narrowing_of_the_cavity_however_much_it_shortens():
    heart = revolved(cup(30, 95, 8), cup(21, 70, 8))
    girths = Cavity.of(heart.meshes["lv"], 0, axes_about(heart.long_axis)).girths
    assert girths[4] == pytest.approx(2 * np.pi * 30 * np.sqrt(1 - 0.25**2), rel=0.002)
    assert strain(heart, "circumferential") == pytest.approx(-30, abs=0.05)


def test_grooves_in_the_cavity_are_no_circumferential_strain():
    heart = revolved(cup(30, 95, 8), cup(30, 95, 8))
    upright = (heart.meshes["lv"].points[1] - (40, -20, 300)) @ POSE
    upright[::2, :2] *= 0.9
    heart.meshes["lv"].points[1] = upright @ POSE.T
    assert strain(heart, "circumferential") == pytest.approx(0, abs=0.2)


def test_a_wall_that_gains_volume_and_keeps_its_length_has_no_longitudinal_strain():
    def a_tube(inner, outer, length):
        return [(outer, 0), (outer, length), (0, length), (0, length - 0.01), (inner, length - 0.01), (inner, 0)]

    heart = revolved(a_tube(24, 30, 900), a_tube(np.sqrt(30**2 - 1.25 * (30**2 - 24**2)), 30, 900))
    assert strain(heart) == pytest.approx(0, abs=0.01)
    assert strain(replace(heart, determined=BY_A_STACK)) == pytest.approx(0, abs=0.01)


def assert_true(heart, truth):
    for name, error in errors(heart, truth).items():
        assert np.abs(error).max() < (1 if name in truth[0] else 5), name


def test_the_mri_phantoms_strains_are_within_a_point_and_its_thickness_within_five_percent(a_small_phantom):
    assert_true(a_small_phantom.heart, cmr_truth(60, 1))


@pytest.mark.parametrize("shape", [{}, {"ef_percent": 30, "width": 0.75, "oval": 0.12, "bend": 0.05}])
def test_the_echo_phantoms_strains_are_within_a_point_and_its_thickness_within_five_percent(shape):
    phantom = echo_phantom(frames=2, **shape)
    assert_true(phantom.heart, echo_truth(phantom))
