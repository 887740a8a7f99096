"""Small pieces of the result's panels."""

from collections.abc import Callable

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
