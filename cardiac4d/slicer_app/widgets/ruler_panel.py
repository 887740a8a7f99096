"""Setting a 4DView export's scale: two clicks on its ruler, and two numbers."""

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.slicer_app.annotation.ruler import Ruler
from cardiac4d.slicer_app.displays.radial_layouts import DRAWING_VIEW, RULER_LAYOUT
from cardiac4d.slicer_app.displays.ruler_display import RulerDisplay
from cardiac4d.slicer_app.widgets.labels import plainLabel, setMessage
from cardiac4d.slicer_app.widgets.view_mouse import Pointer, ViewMouse


class RulerPanel(qt.QWidget):
    """It has the view and the mouse from `begin` to `end`, except while it is disabled."""

    changed = qt.Signal()
    accepted = qt.Signal()

    ruler: Ruler
    display: RulerDisplay

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self._mouse: ViewMouse | None = None
        self._pressed = False
        hintLabel = plainLabel()
        self.distanceEdit, self.intervalEdit = qt.QLineEdit(), qt.QLineEdit()
        layout = qt.QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow(hintLabel)
        layout.addRow(_("Between the two marks (mm):"), self.distanceEdit)
        layout.addRow(_("Slice interval (mm):"), self.intervalEdit)
        self.intervalEdit.placeholderText = _("as set in 4DView for the export")
        for edit in (self.distanceEdit, self.intervalEdit):
            edit.returnPressed.connect(lambda: self.accepted.emit())
        hint = _(
            "This export has no scale.txt, so its size is unknown. Click two marks far apart on the ruler at the "
            "picture's edge, and type how far apart they are. Drag an end to correct it; Ctrl+wheel zooms."
        )
        setMessage(hintLabel, hint)
        self.hide()

    def take(self, ruler: Ruler) -> None:
        """Another export's numbers must not pass for this one's."""
        self.ruler, self.distanceEdit.text, self.intervalEdit.text = ruler, "", ""

    def scale(self) -> tuple[float, float, float]:
        return self.ruler.scale(self.distanceEdit.text, self.intervalEdit.text)

    def begin(self) -> None:
        slicer.app.layoutManager().setLayout(RULER_LAYOUT)
        self.display = RulerDisplay(slicer.mrmlScene, self.ruler)
        qt.QTimer.singleShot(0, self.display.fit_view)  # once the view has its size
        handlers = {
            "LeftButtonPressEvent": self._onPress,
            "LeftButtonDoubleClickEvent": self._onPress,
            "MouseMoveEvent": self._onMove,
            "LeftButtonReleaseEvent": self._onRelease,
            "MouseWheelForwardEvent": lambda pointer: True,  # there is no other slice
            "MouseWheelBackwardEvent": lambda pointer: True,
        }
        self._mouse = ViewMouse(DRAWING_VIEW, handlers)
        self.show()

    def end(self) -> None:
        if self._mouse:
            self._mouse.remove()
            self.display.remove()
        self._mouse, self._pressed = None, False
        self.hide()

    def _onPress(self, pointer: Pointer) -> bool:
        self._pressed = self.enabled
        if self._pressed:
            self.ruler.press(self.display.on_picture(pointer.ras))
            self.display.refresh()
        return self._pressed

    def _onMove(self, pointer: Pointer) -> bool:
        if self._pressed or len(self.ruler.ends) == 1:
            self.ruler.move(self.display.on_picture(pointer.ras))
            self.display.refresh()
        return self._pressed

    def _onRelease(self, pointer: Pointer) -> bool:
        used, self._pressed = self._pressed, False
        self.ruler.release()
        self.changed.emit()
        return used
