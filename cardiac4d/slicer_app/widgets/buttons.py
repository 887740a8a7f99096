"""Small pieces of the panels."""

from collections.abc import Callable

import ctk
import qt


def button(text: str, toolTip: str, action: Callable[[], None]) -> qt.QPushButton:
    pushButton = qt.QPushButton(text)
    pushButton.toolTip = toolTip
    pushButton.clicked.connect(lambda: action())
    return pushButton


def row(*widgets: qt.QWidget) -> qt.QHBoxLayout:
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def section(title: str, *widgets: qt.QWidget, collapsed: bool = True) -> ctk.ctkCollapsibleButton:
    """A part of a module that folds away. It never takes the focus, with which Space would fold it."""
    frame = ctk.ctkCollapsibleButton()
    frame.text, frame.focusPolicy = title, qt.Qt.NoFocus
    return _filled(frame, widgets, collapsed)


def group(title: str, *widgets: qt.QWidget) -> ctk.ctkCollapsibleGroupBox:
    """A part of a panel, folded away."""
    frame = ctk.ctkCollapsibleGroupBox()
    frame.title = title
    return _filled(frame, widgets, True)


def _filled(frame: qt.QWidget, widgets: tuple[qt.QWidget, ...], collapsed: bool) -> qt.QWidget:
    frame.collapsed = collapsed
    layout = qt.QVBoxLayout(frame)
    for widget in widgets:
        layout.addWidget(widget)
    return frame
