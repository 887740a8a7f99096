from cardiac4d.results.scene_writer import SceneWriter


def test_a_scene_that_fails_in_a_batchs_worker_is_a_warning_and_leaves_no_file(tmp_path):
    path = tmp_path / "scene.mrb"
    path.write_text("half a scene")
    assert SceneWriter().write(path, None, None, None).startswith("scene.mrb was not written: ")
    assert not path.exists()
