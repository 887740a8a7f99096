import numpy as np
import pytest


def test_the_bundle_beats_with_its_curve_and_marker_without_the_extension(
    run_in_slicer, a_small_phantom, result_of, tmp_path
):
    images, heart = a_small_phantom.sequence, a_small_phantom.heart
    pytest.importorskip("cardiac4d.scene.bundle").write_bundle(tmp_path / "scene.mrb", result_of(images, heart))
    seen = run_in_slicer("plain_slicer.py", tmp_path, with_module=False)
    ras = heart.meshes["lv"].points[2] * [-1, -1, 1]
    assert seen == {
        "our_code_is_loaded": False,
        "heart_is_in_range": True,
        "lines": ["LV", "RV", "Now"],
        "marker_ms": images.times_ms[2],
        "lv_bounds": pytest.approx(np.column_stack([ras.min(0), ras.max(0)]).ravel().tolist(), abs=1e-3),
        "background": "Heart images",
        "problems": [],
    }
