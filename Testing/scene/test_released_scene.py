import json

import numpy as np
import pytest

from cardiac4d.core.measurements import Choices
from cardiac4d.results.read import load_result
from cardiac4d.results.write import write_results
from cardiac4d.scene.result import results_in


@pytest.mark.parametrize("command", ["cmr", "echo"])
def test_a_scene_of_the_first_release_gives_its_result_report_and_exports(a_scene, released, tmp_path, command):
    assert a_scene.ReadFromMRB(str(released / command / "scene.mrb"))
    (nodes,), stored = results_in(a_scene), load_result(released / command)
    result = nodes.result
    assert result.numbers == pytest.approx(stored.numbers, rel=1e-4)
    assert (result.warnings, result.all_edits) == (stored.warnings, stored.all_edits)
    np.testing.assert_array_equal(result.images.voxels, stored.images.voxels)
    np.testing.assert_allclose(result.images.index_to_lps, stored.images.index_to_lps, atol=1e-4)
    np.testing.assert_equal(result.heart.given_labels, stored.heart.given_labels)

    nodes.choose(Choices(es_frame=1))
    (out := tmp_path / "out").mkdir()
    write_results(nodes.result, out, exports=["stl"])
    assert json.loads((out / "measurements.json").read_bytes())["es_frame"] == 1
    assert '<path class="lv"' in (out / "report.html").read_text(encoding="utf-8")
    assert (out / "stl" / "lv_es.stl").is_file()
    assert (out / "labels.nii.gz").is_file() == (command == "cmr")
