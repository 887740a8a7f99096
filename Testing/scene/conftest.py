from dataclasses import replace

import pytest

slicer = pytest.importorskip("slicer", reason="slicer-core has no wheel for this computer")

# ruff: noqa: E402
from vtkmodules.util.misc import calldata_type
from vtkmodules.vtkCommonCore import VTK_STRING, vtkOutputWindow

from cardiac4d.scene.result import add_result


@pytest.fixture(autouse=True)
def vtk_log():
    """MRML reports misuse in its log and carries on, so anything left there fails the test."""
    entries = []

    @calldata_type(VTK_STRING)
    def record(window, event, text):
        entries.append(text)

    window = vtkOutputWindow.GetInstance()
    observers = [window.AddObserver(event, record) for event in ("ErrorEvent", "WarningEvent")]
    yield entries
    for observer in observers:
        window.RemoveObserver(observer)
    assert entries == []


@pytest.fixture
def new_scene(tmp_path):
    """Makes scenes that have what the application gives its own: views, playback and somewhere to unpack bundles."""
    logics = []

    def make():
        scene = slicer.vtkMRMLScene()
        cache, data_io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(str(tmp_path / "cache"))
        data_io.SetCacheManager(cache)
        scene.SetDataIOManager(data_io)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        for logic in (slicer.vtkSlicerSequencesLogic(), slicer.vtkMRMLLayoutLogic()):
            logic.SetMRMLScene(scene)
            logics.append(logic)
        return scene

    return make


@pytest.fixture
def a_scene(new_scene):
    return new_scene()


@pytest.fixture(scope="session")
def a_study(a_small_phantom, result_of):
    """A result with a warning that has the characters which scene files treat specially."""
    heart = replace(a_small_phantom.heart, warnings=('Slice 3: <b>"twice"</b>; 50% & café.',))
    return result_of(a_small_phantom.sequence, heart)


@pytest.fixture
def a_result(a_scene, a_study):
    return add_result(a_scene, "First", a_study, "a folder")
