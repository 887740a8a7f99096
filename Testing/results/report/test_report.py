import re
from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Doubt
from cardiac4d.core.heart import BY_A_STACK
from cardiac4d.core.measurements import NO_CHOICES, Choices
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.measurements.display import UNMEASURED, Curve, WallMap, patches
from cardiac4d.measurements.measure import measure
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.report.contours import contour_pictures
from cardiac4d.results.report.curves import chart
from cardiac4d.results.report.page import write_report
from cardiac4d.results.report.render import HeartView


def report(folder, sequence, heart, choices=NO_CHOICES):
    provenance = Provenance("TetHeart", "a device", {"name": "a <b>name</b>"}, {"slices": 3}, edits=("Redrawn <b>.",))
    write_report(folder / "report.html", sequence, heart, measure(heart, choices), provenance)
    return (folder / "report.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(re.sub("<[^>]*>", " ", page).split())


def test_a_report_has_the_table_and_its_provenance_and_needs_no_other_file(a_small_phantom, tmp_path):
    page = report(tmp_path, a_small_phantom.sequence, a_small_phantom.heart)
    text = words(page)
    for expected in (
        "LV ejection fraction 60.0 %",
        "RV stroke volume 84.0 ml",
        "slices used: 3",
        "not a medical device",
    ):
        assert expected in text
    assert set(re.findall(r'(?:href|src)="([^,"]*)', page)) == {"data:image/png;base64"}


def test_the_longitudinal_strain_of_a_short_axis_cine_alone_comes_with_a_caution(a_small_phantom, tmp_path):
    sequence, heart = a_small_phantom.sequence, a_small_phantom.heart
    text = words(report(tmp_path, sequence, replace(heart, determined=BY_A_STACK)))
    assert "normal ranges" in text and "longitudinal strain -11.5 % estimate" in text
    assert "estimate" not in words(report(tmp_path, sequence, heart)).partition("Measurements")[2]


def test_a_report_says_what_was_edited_and_puts_doubts_beside_their_numbers(a_small_phantom, tmp_path):
    heart = replace(a_small_phantom.heart, warnings=("A note.", Doubt("A doubt.", ["rv"])))
    text = words(report(tmp_path, a_small_phantom.sequence, heart, Choices(es_frame=3, height_cm=180, weight_kg=80)))
    assert "Edited Redrawn &lt;b&gt;. End-systole was changed from frame 2 to frame 3." in text
    assert "RV end-diastolic volume 150.0 ml 75.0 ml/m² see warning 2 RV" in text
    assert "LV end-diastolic volume 140.0 ml 70.0 ml/m²" in text and not re.search("g/m² see warning 2", text)
    assert "end-systole (frame 3)" in text


def test_a_heart_with_no_right_ventricle_has_no_named_segment(a_small_echo, tmp_path):
    page = report(tmp_path, a_small_echo.case(images=False), a_small_echo.heart)
    assert not re.search("(?i)septal|lateral|anterior|inferior", page)


def test_text_from_the_users_files_stays_text(a_small_phantom, tmp_path):
    heart = replace(a_small_phantom.heart, warnings=("Series <i>心臓</i> & more",))
    page = report(tmp_path, a_small_phantom.sequence, heart)
    assert "Series &lt;i&gt;心臓&lt;/i&gt; &amp; more" in page
    assert "<b>" not in page


def test_an_outline_lies_on_the_pixels_that_it_encloses(a_small_phantom):
    sequence, heart = a_small_phantom.sequence, a_small_phantom.heart
    cavity = rasterise(heart.meshes["lv"], sequence.index_to_lps, sequence.voxels.shape[1:])
    for picture in contour_pictures(replace(sequence, voxels=cavity), heart, [0, 2])[5]:
        bright = np.argwhere(picture.greys)[:, ::-1]
        outline = np.array(picture.outlines["lv"].replace("M", " ").split(), float).reshape(-1, 2)
        assert (outline.min(0) + outline.max(0)) / 2 == pytest.approx(bright.mean(0) + 0.5, abs=0.3)


def test_a_fetal_curve_with_no_times_fills_axes_of_its_own_size(a_small_echo):
    drawn = chart(measure(a_small_echo.heart), [Curve("LV", np.array([1.2, 0.4]), (0, 0, 0))], "Volume (ml)")
    texts = {text.text: text for text in drawn.iter("text")}
    assert "Frame" in texts and not [*drawn.iter("polyline")]
    assert [(dot.get("cx"), dot.get("cy")) for dot in drawn.iter("circle")] == [
        (texts["ED"].get("x"), texts["1.2"].get("y")),
        (texts["ES"].get("x"), texts["0.4"].get("y")),
    ]


def test_the_bullseye_has_the_anterior_wall_on_top_and_the_septum_on_the_left():
    drawn = patches(WallMap("Number", "mm", np.array([[*range(1, 17), np.nan]])), 0)
    at = {patch.text: np.sign(patch.middle.round()).tolist() for patch in drawn}
    assert (at["1.0"], at["2.0"], at["9.0"], at["14.0"], at["15.0"]) == ([0, -1], [-1, -1], [-1, 1], [-1, 0], [0, 1])
    assert (drawn[-1].text, *drawn[-1].rgb) == ("n/a", *UNMEASURED)


def test_the_3d_heart_shrinks_in_systole_with_its_right_ventricle_on_the_left(a_small_phantom):
    view = HeartView(a_small_phantom.heart, measure(a_small_phantom.heart), pixels=100)
    full, empty = view.picture(0).astype(int), view.picture(2)
    assert 3000 < np.count_nonzero(empty[..., 3]) < 0.9 * np.count_nonzero(full[..., 3])
    blue, green = full[..., 2] > 1.4 * full[..., 1], full[..., 1] > full[..., 2]
    assert np.nonzero(blue)[1].mean() < 40 < 50 < np.nonzero(green)[1].mean()
    assert not np.concatenate([full[[0, -1]], full[:, [0, -1]]], axis=None).any()
