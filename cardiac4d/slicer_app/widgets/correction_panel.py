"""Correcting a frame of a cine MRI's result in Segment Editor."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.scene.result import ResultNodes
from cardiac4d.slicer_app.displays.correction import (
    can_draw,
    corrected,
    drawn_frame,
    end_drawing,
    hand_over,
    start_drawing,
    with_drawing,
)
from cardiac4d.slicer_app.displays.overlays import Overlays
from cardiac4d.slicer_app.widgets.controls import button, plainLabel, row, setMessage
from cardiac4d.slicer_app.widgets.result_panel import ResultPanel
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.worker_client import Job

_EFFECTS = ("Paint", "Draw", "Erase", "Scissors", "Islands")


class SegmentEditor(qt.QWidget):
    """The editor is slow to make, so that waits for its first use."""

    def __init__(self) -> None:
        super().__init__()
        self.widget: slicer.qMRMLSegmentEditorWidget | None = None
        self._nodes = Overlays(slicer.mrmlScene)
        qt.QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)

    def begin(self, segmentation: slicer.vtkMRMLSegmentationNode, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        widget = self.widget = self.widget or self._make()
        settings = self._nodes.node("vtkMRMLSegmentEditorNode")
        settings.SetAttribute("Scissors.SliceCutMode", "Symmetric")  # with no depth: it cuts only the slice on show
        widget.setMRMLSegmentEditorNode(settings)
        widget.setSegmentationNode(segmentation)
        widget.setSourceVolumeNode(volume)
        if self.visible:
            widget.installKeyboardShortcuts()

    def end(self) -> None:
        if self.widget:
            self.putToolDown()
            self.widget.setSegmentationNode(None)
            self.widget.setMRMLSegmentEditorNode(None)
        self._nodes.remove()

    def putToolDown(self) -> None:
        if self.widget and self.widget.activeEffect():
            self.widget.setActiveEffect(None)

    def showEvent(self, event: qt.QShowEvent) -> None:
        if self.widget:
            self.widget.installKeyboardShortcuts()

    def hideEvent(self, event: qt.QHideEvent) -> None:
        """As when another module is opened."""
        if self.widget:
            self.putToolDown()
            self.widget.uninstallKeyboardShortcuts()
            self.widget.removeViewObservations()

    def _make(self) -> "slicer.qMRMLSegmentEditorWidget":
        widget = slicer.qMRMLSegmentEditorWidget()
        widget.setMRMLScene(slicer.mrmlScene)
        widget.segmentationNodeSelectorVisible = widget.sourceVolumeNodeSelectorVisible = False
        # Even hidden, it would choose a volume whenever one is added or removed, and log an error if none is edited.
        slicer.util.findChild(widget, "SourceVolumeNodeComboBox").blockSignals(True)
        widget.addRemoveSegmentButtonsVisible = widget.show3DButtonVisible = False
        widget.switchToSegmentationsButtonVisible = widget.specifyGeometryButtonVisible = False
        widget.setEffectNameOrder(_EFFECTS)
        widget.unorderedEffectsVisible = False
        self.layout().addWidget(widget)
        return widget


class CorrectionPanel(qt.QWidget):
    """It stands in for the result's details while the result has a drawing. Its first two buttons go among them."""

    def __init__(self, results: ResultPanel, runPanel: RunPanel) -> None:
        super().__init__()
        self._results, self._runPanel = results, runPanel
        self._drawn: ResultNodes | None = None
        self._frameObserver = 0

        self.correctButton = button(_("Correct this frame"), _("Open its outlines in Segment Editor."), self._correct)
        self.undoButton = button(_("Undo all corrections"), _("Go back to the network's outlines."), self._askToUndo)
        results.correctionRow.addLayout(row(self.correctButton, self.undoButton))
        self.hintLabel, self.editor = plainLabel(), SegmentEditor()
        self.applyButton = button(_("Apply"), _("Fit the meshes to the drawing, and measure again."), self._apply)
        self.discardButton = button(_("Discard"), _("Leave the result as it was."), self._askToDiscard)
        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.hintLabel)
        layout.addLayout(row(self.applyButton, self.discardButton))
        layout.addWidget(self.editor)

        results.described.connect(self._follow)
        runPanel.busyChanged.connect(self._follow)
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, lambda *event: self._edit(None)),
            scene.AddObserver(scene.NodeRemovedEvent, self._onNodeRemoved),
        ]
        self._follow()

    def discard(self) -> None:
        if result := self._drawn:
            self._edit(None)
            end_drawing(result)
            self._runPanel.cancel()  # its error was about this drawing

    def undoAll(self) -> None:
        self._run(lambda result: {})

    def cleanup(self) -> None:
        self._edit(None)
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)

    def _correct(self) -> None:
        if result := self._results.result:
            with slicer.util.RenderBlocker():
                start_drawing(result)
                self._follow()

    def _apply(self) -> None:
        self._run(with_drawing)

    def _run(self, labelsOf: Callable[[ResultNodes], dict]) -> None:
        result, analysis = self._results.result, self._results.analysis
        if result is None:
            return
        frame = result.browser.GetSelectedItemNumber()

        def collect(folder: Path) -> None:
            self._results.replace(result, corrected(folder)).stop_at(frame)

        self._runPanel.run(
            Job("correct", lambda folder: hand_over(result, analysis, labelsOf(result), folder), collect)
        )

    def _follow(self) -> None:
        result, idle = self._results.result, not self._runPanel.client.busy
        result = result if result and can_draw(result) and not slicer.mrmlScene.IsClosing() else None
        self._edit(result if result and result.drawing else None)
        self.correctButton.visible = self.undoButton.visible = result is not None
        self.undoButton.enabled = bool(result and result.given_labels)
        self._results.details.visible = self._results.result is not None and self._drawn is None
        self.visible, self.enabled = self._drawn is not None, idle
        if not idle:
            self.editor.putToolDown()  # the views would go on taking strokes, which the job would not see

    def _edit(self, result: ResultNodes | None) -> None:
        if result == self._drawn:
            return
        if self._drawn:
            self._drawn.browser.RemoveObserver(self._frameObserver)
            self.editor.end()
        self._drawn = result
        if result:
            hint = _("Correct frame {frame} on each slice that needs it, and press Apply. The other frames follow.")
            setMessage(self.hintLabel, hint.format(frame=drawn_frame(result)))
            self._holdFrame()
            self._frameObserver = result.browser.AddObserver(
                "ModifiedEvent", lambda *event: qt.QTimer.singleShot(0, self._holdFrame)
            )
            qt.QTimer.singleShot(0, self._openEditor)  # it learns of an opened scene's nodes only after we do

    def _openEditor(self) -> None:
        if self._drawn:
            self.editor.begin(self._drawn.drawing, self._drawn.volume)

    def _holdFrame(self) -> None:
        """The toolbar could put another frame's picture under the drawing."""
        if self._drawn and self._drawn.drawing:
            self._drawn.stop_at(drawn_frame(self._drawn))

    def _onNodeRemoved(self, *event: object) -> None:
        if self._drawn and not self._drawn.drawing:  # it was deleted in another module
            self.discard()

    def _askToDiscard(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Discard this drawing? Earlier corrections stay.")):
            self.discard()

    def _askToUndo(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Undo the corrections of every frame? What is not saved is lost.")):
            self.undoAll()
