import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cardiac4d
from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom


def test_the_example_in_the_docs_runs(a_small_echo, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    write_case(a_small_echo.case(), tmp_path / "case")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})

    numbers = names["result"].numbers
    assert numbers["lv.ef_percent"] == pytest.approx(50, abs=8)
    assert numbers["lv.edv_ml"] / numbers["lv.edv_ml_per_m2"] == pytest.approx((175 * 70 / 3600) ** 0.5)
    assert names["echo"].numbers == cardiac4d.load_result("results").numbers
    assert (tmp_path / "results" / "stl" / "lv_ed.stl").is_file()
    assert {path.name for path in tmp_path.iterdir()} == {"case", "results"}


def test_an_echo_array_is_measured_where_it_lies():
    phantom = echo_phantom(frames=2, voxels=96, pixels=63, slices=13, shadows=0)
    volumes = phantom.sequence
    result = cardiac4d.analyse_echo(cardiac4d.from_array(volumes.voxels, index_to_lps=volumes.index_to_lps))
    found, true = (heart.meshes["lv"].points[0] for heart in (result.heart, phantom.heart))
    size = np.ptp(true, axis=0).max()
    np.testing.assert_allclose([found.min(0), found.max(0)], [true.min(0), true.max(0)], atol=0.15 * size)


def test_importing_the_api_and_the_pipelines_loads_no_torch_and_nothing_that_only_a_report_needs():
    code = "import sys, cardiac4d.cmr, cardiac4d.echo; from cardiac4d import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "matplotlib", "jinja2", "filelock"}.intersection(loaded)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((4, 8, 8), {"spacing_mm": (1, 1, 8)}, "frames, slices, rows, columns"),
        ((3, 4, 8, 8), {}, "either spacing_mm or index_to_lps"),
        ((3, 4, 8, 8), {"spacing_mm": (1, 1)}, "three positive sizes"),
        ((3, 4, 8, 8), {"index_to_lps": np.eye(3)}, "4 by 4"),
        ((3, 4, 8, 8), {"spacing_mm": (1, 1, 8), "times_ms": (0, 0.3, 0.6)}, "in milliseconds"),
    ],
)
def test_an_array_that_cannot_be_placed_is_refused(shape, options, cause):
    with pytest.raises(cardiac4d.Refusal, match=cause):
        cardiac4d.from_array(np.zeros(shape), **options)
