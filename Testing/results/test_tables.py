import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Doubt
from cardiac4d.core.heart import BY_A_STACK
from cardiac4d.core.measurements import Choices
from cardiac4d.measurements.measure import measure, remeasure
from cardiac4d.results.tables import read_tables, write_tables

# As the first release wrote them.
FIRST_VOLUMES = "frame,time_ms,lv_ml,myo_ml,rv_ml\n0,,140,118,150\n1,,90,118,100\n2,,56,118,66\n"
FIRST_MEASUREMENTS = {
    "format_version": 1,
    "ed_frame": 0,
    "es_frame": 2,
    "lv": {"edv_ml": 140, "esv_ml": 56, "sv_ml": 84, "ef_percent": 60, "mass_g": 123.9}
    | {"gls_percent": -7.5, "gcs_percent": -30.1},
    "rv": {"edv_ml": 150, "esv_ml": 66, "sv_ml": 84, "ef_percent": 56},
    "warnings": ["Old."],
    "long_axis_lps": [0, 0, 1],
    "device": "CPU",
}


@pytest.fixture
def some_measurements(a_small_phantom, tmp_path):
    heart = replace(a_small_phantom.heart, determined=BY_A_STACK, warnings=("A note.", Doubt("A doubt.", ["rv"])))
    measurements = measure(heart, Choices(es_frame=3, weight_kg=45), header_size=(180, None), beat_ms=900)
    write_tables(tmp_path, measurements, {"device": "CPU", "edits": ("Redrawn.",)})
    return measurements


def test_the_json_has_every_number_with_its_doubts_estimates_and_edits(some_measurements, tmp_path):
    document = json.loads((tmp_path / "measurements.json").read_bytes())
    assert (document["bsa_m2"], document["lv"]["edv_ml_per_m2"]) == pytest.approx((1.5, 140 / 1.5))
    assert document["estimates"] == ["lv.gls_percent", "lv.grs_percent"]
    assert document["warnings"][:2] == ["A note.", "A doubt."]
    doubt = document["doubts"][0]
    assert (doubt["warning"], doubt["structures"], doubt["keys"][0]) == ("A doubt.", ["rv"], "rv.ef_percent")
    assert document["edits"][:2] == ["Redrawn.", "End-systole was changed from frame 2 to frame 3."]
    wall = document["wall"]
    assert (wall["segments"][0], wall["thickness_ed_mm"][16]) == ("basal anterior", None)
    assert wall["thickening_percent"][0] == pytest.approx(
        100 * wall["thickness_es_mm"][0] / wall["thickness_ed_mm"][0] - 100
    )
    with (tmp_path / "strain.csv").open() as file:
        at_es = [*csv.DictReader(file)][3]
    assert float(at_es["longitudinal_estimate_percent"]) == pytest.approx(document["lv"]["gls_percent"])


def test_what_is_read_back_has_the_same_table_and_can_be_chosen_anew(some_measurements, tmp_path):
    read, details = read_tables(tmp_path)
    assert [(r.key, r.text, r.note) for r in read.rows()] == [(r.key, r.text, r.note) for r in some_measurements.rows()]
    np.testing.assert_allclose(read.segments.thickness_mm, some_measurements.segments.thickness_mm, rtol=1e-6)
    write_tables(tmp_path, remeasure(read, Choices()), details)
    document = json.loads((tmp_path / "measurements.json").read_bytes())
    assert (document["es_frame"], document["edits"], document["device"]) == (2, ["Redrawn."], "CPU")
    assert document["warnings"] == ["A note.", "A doubt."] and "bsa_m2" not in document


def test_the_first_releases_tables_are_read_whole(tmp_path):
    (tmp_path / "measurements.json").write_text(json.dumps(FIRST_MEASUREMENTS))
    (tmp_path / "volumes.csv").write_text(FIRST_VOLUMES)
    measurements, _ = read_tables(tmp_path)
    stored = {f"{side}.{name}": value for side in ("lv", "rv") for name, value in FIRST_MEASUREMENTS[side].items()}
    assert {row.key: row.value for row in measurements.rows()} == pytest.approx(stored)
    assert measurements.warnings == ("Old.",)
    assert [row.key for row in measurements.rows() if row.estimate] == ["lv.gls_percent"]
