"""Whether the display is live, and the figures of the last beat."""

import qt
from slicer.i18n import tr as _

from cardiac4d.live.status import State, Status
from cardiac4d.slicer_app.widgets.labels import WARNING, plainLabel, setMessage

_BANNER = "QLabel {{ background: {colour}; color: white; font-weight: bold; padding: 6px }}"
_LIVE, _STALE = "#1b7a3d", "#b3261e"
_UNKNOWN = "\N{EN DASH}"


class LiveReadout(qt.QWidget):
    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.banner = qt.QLabel()
        self.banner.alignment = qt.Qt.AlignCenter
        self.countsLabel, self.doubtLabel = plainLabel(), plainLabel(WARNING)
        names = {
            "lv": _("LV EF (%)"),
            "rv": _("RV EF (%)"),
            "rate": _("Beats/min"),
            "frames": _("Frames/s"),
            "delay": _("Delay (ms)"),
        }
        self.figures = {key: qt.QLabel() for key in names}
        self.figures["delay"].toolTip = _("From a frame's arrival on this computer until it is handed to the views.")
        layout = qt.QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for column, (key, figure) in enumerate(self.figures.items()):
            figure.styleSheet = "QLabel { font-size: 20pt }"
            layout.addWidget(figure, 1, column, qt.Qt.AlignCenter)
            layout.addWidget(qt.QLabel(names[key]), 2, column, qt.Qt.AlignCenter)
            layout.setColumnStretch(column, 1)
        for row, widget in ((0, self.banner), (3, self.doubtLabel), (4, self.countsLabel)):
            layout.addWidget(widget, row, 0, 1, len(names))

    def showStatus(self, title: str, status: Status, delayMs: float) -> None:
        live = status.state == State.LIVE
        text = title if live else f"{title}: {_reason(status.state)}"
        if text != self.banner.text:
            self.banner.text, self.banner.styleSheet = text, _BANNER.format(colour=_LIVE if live else _STALE)
        values = (status.lv_ef_percent, status.rv_ef_percent, status.rate_bpm, status.frames_per_second)
        for figure, value in zip(self.figures.values(), (*values, delayMs if live else None), strict=True):
            figure.text = _UNKNOWN if value is None else f"{value:.0f}"
        doubt = _("Few frames a beat: the ejection fractions may be too low.")
        setMessage(self.doubtLabel, doubt if status.few_frames else None)
        counts = _("Estimates from the last whole beat.\n{received} frames, {dropped} dropped, {malformed} malformed.")
        setMessage(
            self.countsLabel,
            counts.format(
                received=status.frames_received, dropped=status.frames_dropped, malformed=status.messages_malformed
            ),
        )


def _reason(state: State) -> str:
    return {
        State.WAITING: _("waiting for the sender"),
        State.SILENT: _("no frames are arriving"),
        State.FROZEN: _("the picture has stopped changing"),
        State.MISSED: _("the slices miss the heart"),
        State.BEHIND: _("the display has fallen behind"),
        State.OFF: _("stopped"),
    }[state]
