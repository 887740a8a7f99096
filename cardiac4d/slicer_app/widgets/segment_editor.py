"""Slicer's Segment Editor, on one given segmentation and with the tools that suit thick slices."""

import qt
import slicer

from cardiac4d.slicer_app.displays.overlays import Overlays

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
        widget.setMRMLSegmentEditorNode(self._nodes.node("vtkMRMLSegmentEditorNode"))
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
