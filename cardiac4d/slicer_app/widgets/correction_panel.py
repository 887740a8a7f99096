"""Correcting a frame of a cine MRI's result in Segment Editor."""

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal
from cardiac4d.scene.result import ResultNodes
from cardiac4d.slicer_app.displays.correction import (
    can_draw,
    drawn_frame,
    end_drawing,
    start_drawing,
)
from cardiac4d.slicer_app.displays.overlays import Overlays
from cardiac4d.slicer_app.logic import CineLogic
from cardiac4d.slicer_app.widgets.controls import button, plainLabel, row, setMessage
from cardiac4d.slicer_app.widgets.result_panel import ResultPanel
from cardiac4d.slicer_app.widgets.run_panel import RunPanel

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

    def __init__(self, logic: CineLogic, results: ResultPanel, runPanel: RunPanel) -> None:
        super().__init__()
        self._logic, self._results, self._runPanel = logic, results, runPanel
        self._drawn: ResultNodes | None = None
        self._frameObserver = 0

        self.correctButton = button(_("Correct this frame"), _("Open its contours in Segment Editor."), self._correct)
        self.undoButton = button(_("Undo all corrections"), _("Go back to the network's contours."), self._askToUndo)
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
        runPanel.client.busyChanged.connect(self._follow)
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, lambda *event: self._edit(None)),
            scene.AddObserver(scene.NodeRemovedEvent, self._onNodeRemoved),
        ]
        self._follow()

    def discard(self) -> None:
        if nodes := self._drawn:
            self._edit(None)
            end_drawing(nodes)
            self._runPanel.client.cancel()  # its error was about this drawing

    def undoAll(self) -> None:
        if nodes := self._results.nodes:
            self._logic.undoCorrections(nodes)

    def cleanup(self) -> None:
        self._edit(None)
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)

    def _correct(self) -> None:
        if nodes := self._results.nodes:
            with slicer.util.RenderBlocker():
                start_drawing(nodes)
                self._follow()

    def _apply(self) -> None:
        assert self._drawn
        try:
            self._logic.applyDrawing(self._drawn)
        except Refusal as refusal:
            setMessage(self._runPanel.errorLabel, str(refusal))

    def _follow(self) -> None:
        nodes, idle = self._results.nodes, not self._runPanel.client.busy
        nodes = nodes if nodes and can_draw(nodes) and not slicer.mrmlScene.IsClosing() else None
        self._edit(nodes if nodes and nodes.drawing else None)
        self.correctButton.visible = self.undoButton.visible = nodes is not None
        self.undoButton.enabled = bool(nodes and nodes.result.heart.given_labels)
        self._results.details.visible = self._results.nodes is not None and self._drawn is None
        self.visible, self.enabled = self._drawn is not None, idle
        if not idle:
            self.editor.putToolDown()  # the views would go on taking strokes, which the job would not see

    def _edit(self, nodes: ResultNodes | None) -> None:
        if nodes == self._drawn:
            return
        if self._drawn:
            self._drawn.browser.RemoveObserver(self._frameObserver)
            self.editor.end()
        self._drawn = nodes
        if nodes:
            hint = _("Correct frame {frame} on each slice that needs it, and press Apply. The other frames follow.")
            setMessage(self.hintLabel, hint.format(frame=drawn_frame(nodes)))
            self._holdFrame()
            self._frameObserver = nodes.browser.AddObserver(
                "ModifiedEvent", lambda *event: qt.QTimer.singleShot(0, self._holdFrame)
            )
            qt.QTimer.singleShot(0, self._openEditor)  # it learns of an opened scene's nodes only after we do

    def _openEditor(self) -> None:
        if self._drawn:
            self.editor.begin(self._drawn.drawing, self._drawn.volume)

    def _holdFrame(self) -> None:
        """The toolbar could put another frame's image under the drawing."""
        if self._drawn and self._drawn.drawing:
            self._drawn.stop_at(drawn_frame(self._drawn))

    def _onNodeRemoved(self, *event: object) -> None:
        if self._drawn and not self._drawn.drawing:  # it was applied unchanged, or deleted in another module
            self.discard()

    def _askToDiscard(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Discard this drawing? Earlier corrections stay.")):
            self.discard()

    def _askToUndo(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Undo the corrections of every frame? What is not saved is lost.")):
            self.undoAll()
