from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import Determined
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.result import View
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.measurements.checks.beat import partial_beat_doubts
from cardiac4d.measurements.checks.review import review
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.phantom.cycle import contraction

LEFT, RIGHT, ALL = {"lv", "myo"}, {"rv"}, {"lv", "myo", "rv"}
BEAT = 140 - 84 * contraction(20, 0)


@pytest.fixture(scope="module")
def measurements(a_small_phantom):
    return measure(a_small_phantom.heart)


@pytest.fixture
def doubts_of(a_small_phantom, measurements):
    """Of the phantom with other volumes: by default a 900 ms beat, at `scale` times its size in every direction."""

    def doubts(lv=BEAT, rv=None, myo=120, scale=1.0, beat_ms=900, stretch=1, **fields):
        heart = a_small_phantom.heart
        frames = np.zeros(len(lv), int)
        points = heart.meshes["lv"].points[frames]
        points = scale * (points + (stretch - 1) * (points @ heart.long_axis)[..., None] * heart.long_axis)
        heart = replace(heart, meshes={"lv": replace(heart.meshes["lv"], points=points)}, **fields)
        curves = {"lv": lv, "myo": np.full(len(lv), myo), "rv": lv + 10 if rv is None else rv}
        changed = replace(
            measurements,
            volumes_ml={key: curve * scale**3 for key, curve in curves.items()},
            times_ms=np.arange(len(lv)) * beat_ms / len(lv),
            ed_frame=int(lv.argmax()),
            es_frame=int(lv.argmin()),
            found_rv_frames=None,
        )
        return review(heart, changed).warnings

    return doubts


def stack_view(images):
    return [View("stack", "short-axis", images)]


def with_bump(frame, ml):
    return BEAT + ml * (np.arange(len(BEAT)) == frame)


SOUND = {
    "an adult": {},
    "from mid-systole": {"lv": np.roll(BEAT, -4)},
    "ED and ES": {"lv": np.array([140.0, 56])},
    "without the end of diastole": {"lv": BEAT[:17]},
    "a failing heart": {"lv": 300 + BEAT / 2},
    "a little noise": {"lv": BEAT + np.random.default_rng(0).normal(0, 1.5, 20)},
    "a child": {"scale": 0.6, "beat_ms": 600},
    "a fetus at term": {"scale": 0.3, "beat_ms": 430},
    "a fetus at 14 weeks": {"scale": 0.07, "beat_ms": 400},
}


@pytest.mark.parametrize("name", SOUND)
def test_a_possible_heart_is_not_doubted(doubts_of, name):
    assert doubts_of(**SOUND[name]) == ()


@pytest.mark.parametrize(
    ("change", "cause", "structures"),
    [
        ({"scale": 1.8}, "816 ml is hardly possible", ALL),
        ({"scale": 0.04}, "hardly possible", ALL),
        ({"scale": 0.1}, "beats as slowly as an adult's", ALL),
        ({"stretch": 0.4}, "unlikely shape", ALL),
        ({"stretch": 2}, "unlikely shape", ALL),
        ({"myo": 500}, "3.6 times the cavity", LEFT),
        ({"rv": BEAT + 800}, "times the size of the left", RIGHT),
        ({"lv": with_bump(16, -25), "rv": BEAT}, "at frame 16", LEFT),
        ({"rv": with_bump(16, -35)}, "right ventricle's curve is jagged", RIGHT),
        ({"lv": BEAT[:9]}, "does not return", ALL),
        ({"lv": 130 + BEAT / 14}, "ejects 4%", LEFT),
    ],
)
def test_an_unlikely_heart_is_doubted_in_the_numbers_concerned(doubts_of, change, cause, structures):
    (doubt,) = doubts_of(**change)
    assert cause in doubt and doubt.structures == structures


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scale": 10}, "No left ventricle holds 140000 ml"),
        ({"scale": 0.001}, "No left ventricle holds"),
        ({"myo": 1400}, "No heart has a wall"),
        ({"lv": np.random.default_rng(0).normal(140, 3, 20)}, "only flickers"),
    ],
)
def test_an_impossible_heart_gets_no_number(doubts_of, change, cause):
    with pytest.raises(Refusal, match=cause):
        doubts_of(**change)


def test_meshes_on_dark_blood_in_an_mri_get_no_number(a_small_phantom, measurements):
    negative = replace(a_small_phantom.sequence, voxels=-a_small_phantom.sequence.voxels)
    with pytest.raises(Refusal, match="no brighter than its wall"):
        review(a_small_phantom.heart, measurements, stack_view(negative))


def test_meshes_that_lie_beside_the_heart_in_an_mri_are_doubted(a_small_phantom, measurements):
    moved = replace(a_small_phantom.sequence, voxels=np.roll(a_small_phantom.sequence.voxels, 3, 2))
    (doubt,) = review(a_small_phantom.heart, measurements, stack_view(moved)).warnings
    assert "little brighter than its wall" in doubt


def test_a_stack_of_a_heart_smaller_than_the_network_knows_is_doubted(a_small_phantom, measurements):
    small = replace(measurements, volumes_ml={key: ml / 15 for key, ml in measurements.volumes_ml.items()})
    assert "far smaller" in review(a_small_phantom.heart, small, stack_view(a_small_phantom.sequence)).warnings[0]
    assert not any("far smaller" in doubt for doubt in review(a_small_phantom.heart, small).warnings)


def test_radial_planes_are_doubted_only_where_the_cavity_is_not_dark(a_small_phantom, measurements):
    heart, stack = a_small_phantom.heart, a_small_phantom.sequence
    plane = ImageSequence(stack.voxels[:, 5:6], stack.index_to_lps @ (np.eye(4) + 5 * np.diag([0, 0, 1], 1)))
    dark_blood = replace(plane, voxels=1 + (label_image(heart, plane.index_to_lps, plane.voxels.shape[1:]) == 2))
    assert review(heart, measurements, [View("plane", "radial", dark_blood)]).warnings == ()
    (doubt,) = review(heart, measurements, [View("plane", "radial", plane)]).warnings
    assert "hardly darker than its wall" in doubt


def test_a_wall_that_was_assumed_is_not_judged(a_small_phantom):
    heart = replace(a_small_phantom.heart, determined=Determined(wall="assumed"))
    assert review(heart, measure(heart)).warnings == ()


def test_stroke_volumes_far_apart_are_doubted(a_small_phantom):
    heart, rv = a_small_phantom.heart, a_small_phantom.heart.meshes["rv"]
    weak = replace(rv, points=rv.points[0] + (rv.points - rv.points[0]) / 5)
    (doubt,) = measure(replace(heart, meshes=heart.meshes | {"rv": weak})).warnings
    assert "the left ventricle ejects 84 ml and the right" in doubt and doubt.structures == {"lv", "rv"}


@pytest.fixture(scope="module")
def a_beat():
    phantom = cmr_phantom(frames=20, size=(36, 40), pixel_mm=4.5)
    return phantom, measure(phantom.heart)


def part_of_beat(a_beat, frames, beat_ms):
    """The heart rate, and the warnings."""
    phantom, whole = a_beat
    meshes = {key: replace(mesh, points=mesh.points[frames]) for key, mesh in phantom.heart.meshes.items()}
    heart = replace(phantom.heart, meshes=meshes, times_ms=whole.times_ms[frames])
    images = replace(phantom.sequence, voxels=phantom.sequence.voxels[frames])
    reviewed = review(heart, measure(heart, beat_ms=beat_ms), stack_view(images))
    return {row.key: row.value for row in reviewed.rows()}.get("heart_rate_bpm"), reviewed.warnings


@pytest.mark.parametrize(("frames", "beat_ms"), [(20, None), (20, 900), (18, 900)])
def test_a_whole_beat_and_prospective_gating_pass_with_their_rate(a_beat, frames, beat_ms):
    assert part_of_beat(a_beat, slice(frames), beat_ms) == (pytest.approx(60 / 0.9), ())


@pytest.mark.parametrize(("frames", "share"), [(slice(2, 17), "75%"), (slice(16), "80%"), (slice(2, 19), "85%")])
def test_frames_that_cover_part_of_the_r_r_interval_are_named(a_beat, frames, share):
    rate, (doubt,) = part_of_beat(a_beat, frames, 900)
    assert rate == pytest.approx(60 / 0.9) and f"only {share} of the heartbeat" in doubt and doubt.structures == ALL


@pytest.mark.parametrize("frames", [slice(18), slice(16), slice(13), slice(3, 20)])
def test_part_of_a_beat_gives_no_heart_rate_of_its_own(a_beat, frames):
    assert part_of_beat(a_beat, frames, None)[0] is None


@pytest.mark.parametrize("frames", [[12, 14, 16, 18, 0], [0, 2, 4], range(5, 20, 2)])
def test_part_of_a_beat_is_named_with_no_r_r_interval(a_beat, frames):
    phantom, whole = a_beat
    part = replace(whole, volumes_ml={"lv": whole.volumes_ml["lv"][[*frames]]}, times_ms=None)
    (doubt,) = partial_beat_doubts(part, phantom.sequence.voxels[[*frames]].astype(float))
    assert "only part of the heartbeat" in doubt


@pytest.mark.parametrize("frames", [*(range(start, start + 20, 2) for start in range(0, 20, 2)), range(48)])
def test_a_whole_beat_from_any_phase_or_several_beats_are_no_part_of_one(a_beat, frames):
    (phantom, whole), frames = a_beat, np.array(frames) % 20
    beats = replace(whole, volumes_ml={"lv": whole.volumes_ml["lv"][frames]}, times_ms=None)
    assert not [*partial_beat_doubts(beats, phantom.sequence.voxels[frames].astype(float))]


@pytest.mark.parametrize(("beat_ms", "doubts"), [(900, 0), (None, 1)])
def test_images_that_drift_pass_only_where_the_header_shows_a_whole_beat(a_beat, beat_ms, doubts):
    measurements, drift = replace(a_beat[1], beat_ms=beat_ms), np.linspace([1, 2], [2, 1], 20)
    assert len([*partial_beat_doubts(measurements, drift)]) == doubts


def test_a_bright_first_frame_is_no_gap_in_the_beat(a_beat):
    images = a_beat[0].sequence.voxels * np.array([1.3, 1.1, *[1] * 18])[:, None, None, None]
    assert not [*partial_beat_doubts(replace(a_beat[1], times_ms=None), images)]
