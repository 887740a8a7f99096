import io
import zipfile

import slicer

from cardiac4d.scene.bundle import write_bundle
from cardiac4d.scene.result import results_in


def contents(bundle):
    with zipfile.ZipFile(bundle) as archive:
        for name in archive.namelist():
            yield name.encode()
            content = archive.read(name)
            yield from contents(io.BytesIO(content)) if name.endswith(".mrb") else [content]


def test_a_bundle_opens_beating_in_a_layout_that_every_slicer_has(a_scene, a_study, tmp_path):
    write_bundle(tmp_path / "scene.mrb", a_study)
    assert a_scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    (result,) = results_in(a_scene)
    assert result.browser.GetPlaybackActive()
    layout = a_scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    assert layout.GetViewArrangement() == slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalPlotView


def test_a_bundle_names_no_folder_and_leaves_no_other_file(a_study, tmp_path):
    folder = tmp_path / "Müller 患者 Jane"
    folder.mkdir()
    write_bundle(folder / "scene.mrb", a_study)
    assert [path.name for path in folder.iterdir()] == ["scene.mrb"]
    for content in contents(folder / "scene.mrb"):
        assert b"Jane" not in content
        assert tmp_path.name.encode() not in content
