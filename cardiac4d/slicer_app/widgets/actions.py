"""A panel's commands, each with its keys and with a button that names them."""

from collections.abc import Callable

import qt
import slicer

_FOCUS_CHANGED = "focusChanged(QWidget*,QWidget*)"


class Actions:
    """The keys work anywhere in the main window, but only while they are enabled and nothing is being typed.

    perform: runs each command, so that the panel can catch its refusal and refresh.
    """

    def __init__(self, perform: Callable[[Callable[[], object]], object]) -> None:
        self._perform = perform
        self._shortcuts: list[qt.QShortcut] = []
        self._enabled = False
        slicer.app.connect(_FOCUS_CHANGED, self._followFocus)

    def key(self, keys: str, command: Callable[[], object]) -> None:
        """keys: alternatives, with spaces between."""
        for key in keys.split():
            shortcut = qt.QShortcut(slicer.util.mainWindow())
            shortcut.setKey(qt.QKeySequence(key))
            shortcut.enabled = False
            shortcut.connect("activated()", lambda: self._perform(command))
            self._shortcuts.append(shortcut)

    def button(
        self, text: str, keys: str, toolTip: str, command: Callable[[], object], *, checked: bool | None = None
    ) -> qt.QPushButton:
        """checked: makes it a toggle, which its keys turn too."""
        shown = qt.QKeySequence(keys.split()[0]).toString(qt.QKeySequence.NativeText)
        button = qt.QPushButton(f"{text}  ({shown})")
        button.toolTip = toolTip
        button.focusPolicy = qt.Qt.NoFocus
        button.checkable, button.checked = checked is not None, bool(checked)
        button.clicked.connect(lambda: self._perform(command))
        self.key(keys, command if checked is None else lambda: (button.toggle(), command()))
        return button

    def setEnabled(self, enabled: bool) -> None:
        self._enabled = enabled
        self._followFocus()

    def cleanup(self) -> None:
        slicer.app.disconnect(_FOCUS_CHANGED, self._followFocus)
        while self._shortcuts:
            shortcut = self._shortcuts.pop()
            shortcut.enabled = False
            shortcut.deleteLater()

    def _followFocus(self, *widgets: qt.QWidget) -> None:
        """Qt lets a shortcut take Enter from a text field, where it would accept a contour unseen."""
        focus = qt.QApplication.focusWidget()
        typing = focus is not None and any(map(focus.inherits, ("QLineEdit", "QAbstractSpinBox")))
        for shortcut in self._shortcuts:
            shortcut.enabled = self._enabled and not typing
