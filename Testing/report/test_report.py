import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from cardiac4d.function.measure import measure
from cardiac4d.function.measurements import Measurements
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.report.contours import contour_pictures
from cardiac4d.report.curves import volume_chart
from cardiac4d.report.page import write_report
from cardiac4d.results.provenance import Provenance


def report(folder, sequence, heart):
    provenance = Provenance("TetHeart", "a device", {"name": "a <b>name</b>"}, {"slices": 3})
    write_report(folder / "report.html", sequence, heart, measure(heart), provenance)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_a_report_has_the_table_and_its_provenance_and_needs_no_other_file(a_small_phantom, tmp_path):
    page = report(tmp_path, a_small_phantom.sequence, a_small_phantom.heart)
    text = " ".join(re.sub("<[^>]*>", " ", page).split())
    for expected in ("LV ejection fraction 60.0 %", "RV stroke volume 84.0 ml", "slices: 3", "not a medical device"):
        assert expected in text
    assert set(re.findall(r'(?:href|src)="([^,"]*)', page)) == {"data:image/png;base64"}


def test_the_longitudinal_strain_of_a_short_axis_cine_alone_comes_with_a_caution(a_small_phantom, tmp_path):
    sequence, heart = a_small_phantom.sequence, a_small_phantom.heart
    assert "normal ranges" in report(tmp_path, sequence, heart)
    left_only = replace(heart, meshes={key: heart.meshes[key] for key in ("lv", "myo")})
    assert "normal ranges" not in report(tmp_path, sequence, left_only)


def test_text_from_the_users_files_stays_text(a_small_phantom, tmp_path):
    heart = replace(a_small_phantom.heart, warnings=("Series <i>心臓</i> & more",))
    page = report(tmp_path, a_small_phantom.sequence, heart)
    assert "Series &lt;i&gt;心臓&lt;/i&gt; &amp; more" in page
    assert "<b>" not in page


def test_an_outline_lies_on_the_pixels_that_it_encloses(a_small_phantom):
    sequence, heart = a_small_phantom.sequence, a_small_phantom.heart
    cavity = rasterise(heart.meshes["lv"], sequence.index_to_lps, sequence.voxels.shape[1:])
    for picture in contour_pictures(replace(sequence, voxels=cavity), heart, [0, 2])[5]:
        bright = np.argwhere(Image.open(io.BytesIO(base64.b64decode(picture.png_base64))))[:, ::-1]
        outline = np.array(picture.outlines["lv"].replace("M", " ").split(), float).reshape(-1, 2)
        assert (outline.min(0) + outline.max(0)) / 2 == pytest.approx(bright.mean(0) + 0.5, abs=0.3)


def test_a_fetal_curve_with_no_times_fills_axes_of_its_own_size():
    chart = volume_chart(Measurements({"lv": np.array([1.2, 0.4, 0.8])}, None, 0, 1, -15, -30))
    x_at, y_at = ({label: position for position, label in ticks} for ticks in (chart.x_ticks, chart.y_ticks))
    assert (chart.x_title, list(x_at)) == ("Frame", ["0", "1", "2"])
    assert chart.curves["lv"] == [[x_at["0"], y_at["1.2"]], [x_at["1"], y_at["0.4"]], [x_at["2"], y_at["0.8"]]]
    assert chart.marks == [(x_at["0"], "ED"), (x_at["1"], "ES")]
