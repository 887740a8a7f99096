from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import Choices
from cardiac4d.core.table import Row
from cardiac4d.measurements.measure import measure, remeasure


def moved(heart, move, keys=("lv", "myo", "rv")):
    meshes = {key: replace(heart.meshes[key], points=move(heart.meshes[key].points)) for key in keys}
    return replace(heart, meshes=heart.meshes | meshes)


def test_the_phantom_measures_as_it_was_built(a_small_phantom):
    measurements = measure(a_small_phantom.heart)
    lv, rv = measurements.ventricles.values()
    assert (measurements.ed_frame, measurements.es_frame) == (0, a_small_phantom.volumes_ml["lv"].argmin())
    assert (lv.edv_ml, lv.esv_ml, lv.sv_ml, lv.ef_percent) == pytest.approx((140, 56, 84, 60))
    assert (rv.edv_ml, rv.esv_ml, rv.sv_ml, rv.ef_percent) == pytest.approx((150, 66, 84, 56))
    assert measurements.mass_g == pytest.approx(1.05 * 118)
    assert measurements.warnings == ()


def test_end_diastole_is_found_where_the_cycle_starts_elsewhere(a_small_phantom):
    measurements = measure(moved(a_small_phantom.heart, lambda points: np.roll(points, 2, axis=0)))
    assert measurements.ed_frame == 2
    assert measurements.ventricles["lv"].ef_percent == pytest.approx(60)


def test_given_frames_hold_for_both_ventricles_with_a_warning_if_they_miss_the_extremes(a_small_phantom):
    measurements = measure(replace(a_small_phantom.heart, ed_frame=4, es_frame=3, warnings=("Earlier.",)))
    for key, ventricle in measurements.ventricles.items():
        assert (ventricle.edv_ml, ventricle.esv_ml) == pytest.approx(a_small_phantom.volumes_ml[key][[4, 3]])
    earlier, late_ed, late_es = measurements.warnings
    assert earlier == "Earlier." and "larger in frame 0" in late_ed and "smaller in frame 2" in late_es


def test_a_fetal_heart_with_no_right_ventricle_keeps_its_digits(a_small_phantom):
    heart = moved(a_small_phantom.heart, lambda points: points / 5)
    del heart.meshes["rv"]
    table = {row.name: row.text for row in measure(heart).rows()}
    assert table["LV end-diastolic volume"] == "1.12"
    assert table["LV end-systolic volume"] == "0.448"
    assert table["LV ejection fraction"] == "60.0"
    assert not any(name.startswith("RV") for name in table)


@pytest.mark.parametrize(("value", "text"), [(140.04, "140.0"), (56.26, "56.3"), (-0.01234, "-0.0123"), (0, "0.0")])
def test_a_volume_is_shown_to_three_digits_at_least(value, text):
    assert Row("lv", "Volume", value, "ml").text == text


def test_a_right_ventricle_that_stands_still_is_warned_of(a_small_phantom):
    warning, *_ = measure(moved(a_small_phantom.heart, lambda points: points[[0] * 6], ["rv"])).warnings
    assert "right ventricle does not contract" in warning


@pytest.mark.parametrize(
    ("key", "move", "cause"),
    [
        ("lv", lambda points: points[[0] * 6], "does not beat"),
        ("lv", lambda points: -points, "left ventricle could not be reconstructed in frame 0"),
        ("rv", lambda points: 0 * points, "right ventricle could not be reconstructed in frame 0"),
        ("myo", lambda points: points + np.array([0, 0, 0, np.inf, 0, 0])[:, None, None], "myocardium .* frame 3"),
        ("myo", lambda points: points + 300, "does not surround"),
    ],
)
def test_a_heart_that_means_nothing_is_refused(a_small_phantom, key, move, cause):
    with pytest.raises(Refusal, match=cause):
        measure(moved(a_small_phantom.heart, move, [key]))


def test_swapped_phases_are_refused_rather_than_given_a_negative_ejection_fraction(a_small_phantom):
    with pytest.raises(Refusal, match="swapped"):
        measure(replace(a_small_phantom.heart, ed_frame=2, es_frame=0))


def test_the_doubt_about_unequal_strokes_follows_the_chosen_frames(a_small_phantom):
    lv, rv = np.array([140.0, 100, 56, 58, 100, 130]), np.array([150.0, 140, 129, 66, 110, 140])
    found = replace(measure(a_small_phantom.heart), volumes_ml={"lv": lv, "myo": lv, "rv": rv})
    unequal = remeasure(found, Choices(es_frame=2))
    (doubt,) = unequal.warnings
    assert "ejects 84 ml and the right 21 ml" in doubt and doubt.structures == {"lv", "rv"}
    equal = remeasure(unequal, Choices(rv_es_frame=3))
    assert equal.warnings == ()
    assert remeasure(equal, Choices()).warnings == (doubt,)
