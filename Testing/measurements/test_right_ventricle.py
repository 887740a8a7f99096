from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import Choices
from cardiac4d.core.volume_curve import own_frames
from cardiac4d.measurements.measure import measure, remeasure
from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="module")
def phantom():
    return cmr_phantom(frames=12, size=(20, 20), pixel_mm=8)


@pytest.fixture(scope="module")
def late_rv(phantom):
    """The right ventricle is two frames behind the left, as in a bundle branch block."""
    rv = phantom.heart.meshes["rv"]
    return replace(phantom.heart, meshes=phantom.heart.meshes | {"rv": replace(rv, points=np.roll(rv.points, 2, 0))})


def test_a_late_right_ventricle_keeps_its_ejection_fraction(phantom, late_rv):
    in_step, late = measure(phantom.heart), measure(late_rv)
    assert late.frames_of("rv") == (in_step.ed_frame + 2, in_step.es_frame + 2)
    assert late.ventricles == in_step.ventricles and late.edits == ()


def test_a_wrongly_contoured_frame_is_not_taken_for_end_systole():
    curve = 100 + 40 * np.cos(np.linspace(0, 2 * np.pi, 30, endpoint=False))
    curve[[3, 12]] += 25, -30
    assert own_frames(curve, 1, 13) == (0, 15)


def test_each_ventricle_s_frames_are_changed_apart_from_the_other_s(late_rv):
    found = measure(late_rv)
    assert remeasure(found, Choices(es_frame=3)).ventricles["rv"] == found.ventricles["rv"]
    chosen = remeasure(found, Choices(rv_es_frame=4))
    assert chosen.ventricles["rv"].esv_ml == found.volumes_ml["rv"][4]
    assert chosen.ventricles["lv"] == found.ventricles["lv"]
    assert chosen.edits == ("The right ventricle's end-systole was changed from frame 6 to frame 4.",)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        (Choices(rv_ed_frame=6, rv_es_frame=2), "right ventricle is no smaller"),
        (Choices(rv_es_frame=12), "no frame 12"),
    ],
)
def test_impossible_frames_are_refused(late_rv, choices, cause):
    with pytest.raises(Refusal, match=cause):
        measure(late_rv, choices)


@pytest.mark.parametrize(("label", "frames"), [(1, (0, 4)), (3, (2, 6))])
def test_labelled_frames_are_kept_if_the_right_ventricle_is_labelled(late_rv, label, frames):
    labels = dict.fromkeys((0, 4), np.full((1, 1, 1), label))
    assert measure(replace(late_rv, ed_frame=0, es_frame=4, given_labels=labels)).frames_of("rv") == frames


def test_a_study_of_two_frames_keeps_them(phantom):
    meshes = {key: replace(mesh, points=mesh.points[[0, 4]]) for key, mesh in phantom.heart.meshes.items()}
    meshes["rv"] = replace(meshes["rv"], points=meshes["rv"].points[::-1])
    measured = measure(replace(phantom.heart, meshes=meshes, times_ms=None))
    assert measured.frames_of("rv") == (0, 1) and "does not contract" in measured.warnings[0]
