"""Runs each study that studies.json lists, and saves the window at end-diastole and end-systole."""

import json
import sys
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).parent))
from driver import FOLDER, finish, open_module, problems_logged, report, screenshot, start

window = slicer.util.mainWindow()
window.showNormal()
window.resize(1500, 900)
slicer.util.setPythonConsoleVisible(False)
slicer.util.setDataProbeVisible(False)
module = open_module()
for name, path in json.loads((FOLDER / "studies.json").read_bytes()).items():
    slicer.mrmlScene.Clear()
    start(module, path)
    assert finish(module), module.runPanel.errorLabel.text
    screenshot(FOLDER / f"{name}-ed.png")
    module.resultPanel.esButton.click()
    screenshot(FOLDER / f"{name}-es.png")
report(problems_logged())
