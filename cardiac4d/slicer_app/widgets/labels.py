"""Labels for text that comes from files and from users, which must never be taken for HTML."""

import qt

# Tints over the theme's own background and text colour, so that they suit the light and the dark one.
ERROR = "220, 50, 47"
WARNING = "240, 170, 0"


def plainLabel(tint: str | None = None) -> qt.QLabel:
    label = qt.QLabel()
    label.textFormat = qt.Qt.PlainText
    label.wordWrap = True
    label.textInteractionFlags = qt.Qt.TextSelectableByMouse
    # A long path has no space to break at, and would otherwise widen the whole panel.
    policy = qt.QSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
    policy.setHeightForWidth(True)
    label.setSizePolicy(policy)
    if tint:
        label.styleSheet = f"QLabel {{ background: rgba({tint}, 50); border: 1px solid rgb({tint}); padding: 6px }}"
    label.hide()
    return label


def setMessage(label: qt.QLabel, text: str | None) -> None:
    """A label with nothing to say takes no room."""
    label.text = text or ""
    label.visible = bool(text)
