"""The stages of an echo's annotation, and the row of buttons that goes between them."""

from collections.abc import Collection

import qt
from slicer.i18n import tr as _

SCALE, AXIS, DRAW, RESULT = "scale", "axis", "draw", "result"


class StageBar(qt.QWidget):
    chosen = qt.Signal(str)

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.buttons = {}
        layout = qt.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for stage, text in ((AXIS, _("1. Axis")), (DRAW, _("2. Draw")), (RESULT, _("3. Result"))):
            button = self.buttons[stage] = qt.QPushButton(text)
            button.checkable, button.focusPolicy = True, qt.Qt.NoFocus
            button.clicked.connect(lambda checked=False, stage=stage: self.chosen.emit(stage))
            layout.addWidget(button)

    def showStage(self, current: str | None, possible: Collection[str]) -> None:
        for stage, button in self.buttons.items():
            button.checked, button.enabled = stage == current, stage in possible
            font = button.font
            font.setBold(button.checked)  # the dark theme hardly shows that a button is down
            button.font = font
