"""A panel's commands, each with its keys and with a button that names them."""

from collections.abc import Callable

import qt
import slicer


class Actions:
    """The keys work anywhere in the main window, but only while `enabled`.

    perform: runs each command, so that the panel can catch its refusal and refresh.
    """

    def __init__(self, perform: Callable[[Callable[[], object]], None]) -> None:
        self._perform = perform
        self._shortcuts: list[qt.QShortcut] = []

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
        for shortcut in self._shortcuts:
            shortcut.enabled = enabled

    def cleanup(self) -> None:
        while self._shortcuts:
            shortcut = self._shortcuts.pop()
            shortcut.enabled = False
            shortcut.deleteLater()
