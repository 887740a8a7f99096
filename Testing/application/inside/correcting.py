"""A user corrects frames of a cine in Segment Editor. The steps run in order, and build on each other."""

import json
import sys
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).parent))
from driver import (
    FOLDER,
    finish,
    open_module,
    problems_logged,
    run_steps,
    save_results,
    screenshot,
    settle,
    start,
    wait_until,
)
from hands import drag_along, key, scroll_to, take_the_window

from cardiac4d.scene.images import LPS_TO_RAS, index_to_ras
from cardiac4d.scene.result import results_in
from cardiac4d.slicer_app.displays.correction import drawn_labels

take_the_window()
module = open_module()
results, panel = module.resultPanel, module.correctionPanel
start(module, FOLDER / "study")
assert finish(module), module.runPanel.errorLabel.text
FOUND = results.nodes.result.measurements
ED, ES = FOUND.ed_frame, FOUND.es_frame
GRID = LPS_TO_RAS @ index_to_ras(results.nodes.volume)
VOXEL_ML = abs(np.linalg.det(GRID)) / 1000
drawn = {}


def cavity_ml():
    return VOXEL_ML * (drawn_labels(results.nodes) == 3).sum()


def widen_the_cavity(slices):
    """By painting along its edge, in its largest slices."""
    editor, cavity = panel.editor.widget, drawn_labels(results.nodes) == 3
    editor.setCurrentSegmentID("lv")
    editor.setActiveEffectByName("Paint")
    editor.activeEffect().setCommonParameter("BrushDiameterIsRelative", 0)
    editor.activeEffect().setCommonParameter("BrushAbsoluteDiameter", 6)
    settle()  # the tool's options widen the panel
    for index in np.argsort(cavity.sum((1, 2)))[-slices:]:
        row, column = np.argwhere(cavity[index]).mean(0)
        edge = column + 1j * row + np.sqrt(cavity[index].sum() / np.pi) * np.exp(np.linspace(0, 2j * np.pi, 13))
        path = [(GRID @ (point.real, point.imag, index, 1))[:3] for point in edge]
        scroll_to("Red", path[0])
        drag_along("Red", path)


def correct():
    panel.correctButton.click()
    settle()


def wait():
    wait_until(lambda: not module.runPanel.client.busy)
    assert not module.runPanel.errorLabel.text
    return results.nodes.result.measurements


def step_the_frame_on_show_opens_in_the_editor_and_stays_under_it():
    results.choicesPanel.heightBox.value, results.choicesPanel.weightBox.value = 180, 80
    results.esButton.click()
    assert not panel.undoButton.enabled
    screenshot(FOLDER / "before.png")
    correct()
    assert panel.editor.widget.visible and not results.details.visible
    assert abs(cavity_ml() / FOUND.volumes_ml["lv"][ES] - 1) < 0.08
    results.nodes.browser.SetSelectedItemNumber(ED)
    settle()
    assert results.nodes.browser.GetSelectedItemNumber() == ES


def step_applying_with_nothing_drawn_changes_nothing():
    nodes, numbers = results.nodes, results.nodes.result.numbers
    panel.applyButton.click()
    assert not module.runPanel.client.busy and not panel.visible
    assert results.nodes == nodes and nodes.result.numbers == numbers and not panel.undoButton.enabled


def step_scissors_cut_one_slice_and_an_edit_of_the_right_ventricle_leaves_the_left_alone():
    correct()
    before, numbers = drawn_labels(results.nodes), results.nodes.result.numbers
    index = (before == 1).sum((1, 2)).argmax()
    rows, columns = np.nonzero(before[index] == 1)
    top, bottom, left, right = rows.min() - 3, np.median(rows), columns.min() - 3, columns.max() + 3
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    panel.editor.widget.setCurrentSegmentID("rv")
    panel.editor.widget.setActiveEffectByName("Scissors")
    settle()
    path = [(GRID @ (*corner, index, 1))[:3] for corner in corners]
    scroll_to("Red", path[0])
    drag_along("Red", path)
    assert np.flatnonzero((drawn_labels(results.nodes) != before).any((1, 2))).tolist() == [index]
    panel.applyButton.click()
    wait()
    now = results.nodes.result.numbers
    assert now["rv.esv_ml"] < numbers["rv.esv_ml"] - 1
    assert all(np.isclose(now[key], numbers[key], rtol=1e-3) for key in numbers if key.startswith("lv."))
    panel.undoAll()
    wait()
    correct()


def step_a_stroke_paints_one_slice_and_can_be_taken_back():
    before = drawn_labels(results.nodes)
    widen_the_cavity(1)
    assert (drawn_labels(results.nodes) != before).any((1, 2)).sum() == 1
    key("Z")
    assert np.array_equal(drawn_labels(results.nodes), before)
    widen_the_cavity(4)
    drawn[ES] = cavity_ml()
    assert drawn[ES] > 1.1 * FOUND.volumes_ml["lv"][ES]
    screenshot(FOLDER / "drawing.png")


def step_the_meshes_and_numbers_follow_and_the_choices_stay():
    name, worker = results.nodes.name, module.runPanel.client._worker
    panel.applyButton.click()
    now = wait()
    assert module.runPanel.client._worker is worker
    assert abs(now.volumes_ml["lv"][ES] / drawn[ES] - 1) < 0.04
    assert now.volumes_ml["lv"][ES + 1] > 1.03 * FOUND.volumes_ml["lv"][ES + 1]
    assert now.bsa_m2 == 2 and results.nodes.result.images.sources
    assert [result.name for result in results_in(slicer.mrmlScene)] == [name]
    assert f"in frame {ES};" in results.editsLabel.text and results.details.visible and not panel.visible
    assert not slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode")
    screenshot(FOLDER / "applied.png")


def step_cancelling_or_failing_loses_neither_the_drawing_nor_the_result():
    results.choicesPanel.esBox.value = ES + 1
    results.edButton.click()
    correct()
    widen_the_cavity(2)
    result, drawn[ED] = results.nodes, cavity_ml()
    panel.applyButton.click()
    assert not panel.enabled and not panel.editor.widget.activeEffect()
    module.runPanel.cancelButton.click()
    assert results.nodes == result and panel.enabled and cavity_ml() == drawn[ED]

    python = module.interpreterChooser.pathEdit.text
    module.interpreterChooser.pathEdit.text = str(FOLDER / "no python")
    panel.applyButton.click()
    wait_until(lambda: not module.runPanel.client.busy)
    module.interpreterChooser.pathEdit.text = python
    assert module.runPanel.errorLabel.text and results.nodes == result and cavity_ml() == drawn[ED]


def step_a_saved_scene_keeps_the_corrections_the_choices_and_the_unapplied_drawing():
    assert slicer.util.saveScene(str(FOLDER / "kept.mrb"))
    slicer.mrmlScene.Clear()
    assert not panel.visible
    slicer.util.loadScene(str(FOLDER / "kept.mrb"))
    settle()
    assert panel.editor.widget.segmentationNode() is results.nodes.drawing and cavity_ml() == drawn[ED]
    screenshot(FOLDER / "reopened.png")
    panel.applyButton.click()
    now = wait()
    assert all(abs(now.volumes_ml["lv"][frame] / ml - 1) < 0.04 for frame, ml in drawn.items())
    assert (now.es_frame, now.bsa_m2) == (ES + 1, 2)


def step_the_saved_results_say_and_hold_what_was_corrected():
    save_results(results, FOLDER)
    folder, frames = FOLDER / "study results", "frames {} and {};".format(*sorted(drawn))
    assert frames in json.loads((folder / "measurements.json").read_bytes())["edits"][0]
    assert frames in (folder / "report.html").read_text(encoding="utf-8")
    assert (folder / "given_labels.nii.gz").exists()


def step_a_drawing_can_be_discarded_or_deleted_and_leaves_other_modules_alone():
    for remove in (panel.discard, lambda: slicer.mrmlScene.RemoveNode(results.nodes.drawing)):
        correct()
        panel.editor.widget.setActiveEffectByName("Erase")
        slicer.util.selectModule("Models")
        assert not panel.editor.widget.activeEffect()
        open_module()
        remove()
        settle()
        assert (
            results.details.visible
            and not panel.visible
            and sorted(results.nodes.result.heart.given_labels) == sorted(drawn)
        )
        assert results.nodes.models["lv"].GetDisplayNode().GetVisibility2D()


def step_all_corrections_can_be_undone():
    assert panel.undoButton.enabled
    panel.undoAll()
    now = wait()
    assert np.allclose(now.volumes_ml["lv"], FOUND.volumes_ml["lv"], rtol=0.005)
    assert now.es_frame == ES + 1 and "labels" not in results.editsLabel.text and not panel.undoButton.enabled


def step_nothing_went_wrong_unseen():
    slicers_own = ("Reformat", "vtkmSlice", "vtkTransformPolyDataFilter")  # the last two are its paintbrush's
    problems = [problem for problem in problems_logged() if not any(word in problem for word in slicers_own)]
    assert not problems, problems


run_steps(globals())
