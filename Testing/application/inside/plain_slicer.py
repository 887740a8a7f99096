"""Opens scene.mrb with no module of ours loaded, and reports what the views do."""

import sys
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).parent))
from driver import FOLDER, problems_logged, report, screenshot, wait_until

screenshot(FOLDER / "empty.png")
slicer.mrmlScene.Clear()
slicer.util.loadScene(str(FOLDER / "scene.mrb"))
views = slicer.app.layoutManager()
browser = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
first = browser.GetSelectedItemNumber()
wait_until(lambda: browser.GetSelectedItemNumber() != first)
browser.SetPlaybackActive(False)
browser.SetSelectedItemNumber(2)
screenshot(FOLDER / "window.png")

chart = views.plotWidget(0).plotView().chart()
plots = {plot.GetLabel(): plot for plot in map(chart.GetPlot, range(chart.GetNumberOfPlots()))}
camera = views.threeDWidget(0).threeDView().cameraNode().GetCamera()
near, far = camera.GetClippingRange()
report(
    {
        "our_code_is_loaded": "cardiac4d" in sys.modules,
        "heart_is_in_range": near + 100 < camera.GetDistance() < far - 100,
        "lines": [*plots],
        "marker_ms": plots["Now"].GetInput().GetValue(0, 0).ToDouble(),
        "lv_bounds": browser.GetNodeReference("Cardiac4D.lv").GetPolyData().GetBounds(),
        "background": views.sliceWidget("Red").sliceLogic().GetBackgroundLayer().GetVolumeNode().GetName(),
        "problems": problems_logged(),
    }
)
