"""What the views show of a result: which curves, the wall's colours with their bull's-eye, and the alignment."""

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.measurements.segments import Orientation
from cardiac4d.results.report.bullseye import ORIENTATION_NOTES, SIDE_LABELS, patches
from cardiac4d.results.report.scales import WallMap, palette
from cardiac4d.scene.alignment import is_aligned, set_aligned
from cardiac4d.scene.result import Result
from cardiac4d.scene.views import show_chart, shown_chart
from cardiac4d.slicer_app.widgets.labels import plainLabel, setMessage

_WIDTH, _HEIGHT = 300, 240  # of the bull's-eye and its colour bar


class DisplayPanel(qt.QWidget):
    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self._result: Result | None = None
        self._observer = 0
        self._map: WallMap | None = None
        self._orientation: Orientation = "unknown"

        self.curvesBox, self.wallBox = qt.QComboBox(), qt.QComboBox()
        self.curvesBox.addItems([_("Volumes"), _("Strain")])
        self.wallBox.addItem(_("Plain"), "")
        self.wallBox.addItem(_("Thickness (mm)"), "thickness_mm")
        self.wallBox.addItem(_("Thickening (%)"), "thickening_percent")
        self.alignBox = qt.QCheckBox(_("Take out the shifts between breath-holds"))
        self.alignBox.toolTip = _("In 3D only: the outlines are hidden meanwhile. The numbers do not change.")
        self.curvesBox.connect("activated(int)", self._onCurves)
        self.wallBox.connect("activated(int)", self._onWall)
        self.alignBox.connect("clicked(bool)", self._onAlign)
        self.bullseye, self.noteLabel = qt.QLabel(), plainLabel()
        self.bullseye.alignment = qt.Qt.AlignCenter

        layout = qt.QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow(_("Curves:"), self.curvesBox)
        layout.addRow(_("Wall:"), self.wallBox)
        for widget in (self.bullseye, self.noteLabel, self.alignBox):
            layout.addRow(widget)

    def setResult(self, result: Result | None) -> None:
        """Call this again when its measurements change."""
        if self._result:
            self._result.browser.RemoveObserver(self._observer)
        self._result, self._map = result, None
        if result is None:
            return
        self._observer = result.browser.AddObserver("ModifiedEvent", self._drawBullseye)
        summary = result.summary
        maps = summary.wall_maps()
        self._map = maps.get(result.wall_map or "")
        self._orientation = summary.segments["orientation"] if summary.segments else "unknown"
        if self._map:
            result.show_wall_map(result.wall_map)  # an opened scene lacks the grey of unmeasured segments

        self.curvesBox.enabled, self.wallBox.enabled = bool(result.strain_chart), bool(maps)
        self.curvesBox.currentIndex = int(shown_chart(slicer.mrmlScene) is not result.chart)
        self.wallBox.currentIndex = self.wallBox.findData(result.wall_map if self._map else "")
        self.alignBox.visible, self.alignBox.checked = bool(summary.slice_shifts), is_aligned(result)
        self.bullseye.visible = bool(self._map)
        setMessage(self.noteLabel, ORIENTATION_NOTES[self._orientation] if self._map else None)
        self._drawBullseye()

    def _onCurves(self, index: int) -> None:
        if self._result:
            show_chart(slicer.mrmlScene, self._result.strain_chart if index else self._result.chart)

    def _onWall(self, index: int) -> None:
        if self._result:
            self._result.show_wall_map(self.wallBox.itemData(index) or None)
            self.setResult(self._result)

    def _onAlign(self, aligned: bool) -> None:
        if self._result:
            set_aligned(self._result, aligned)

    def _drawBullseye(self, *event: object) -> None:
        """Of the frame on show."""
        if not (self._result and self._map):
            return
        ratio = self.devicePixelRatioF()
        picture = qt.QPixmap(round(_WIDTH * ratio), round(_HEIGHT * ratio))
        picture.setDevicePixelRatio(ratio)
        picture.fill(qt.QColor(0, 0, 0, 0))
        painter, font, ink = qt.QPainter(picture), self.font, self.palette.color(qt.QPalette.WindowText)
        font.setPixelSize(11)
        painter.setFont(font)
        painter.setRenderHint(qt.QPainter.Antialiasing)
        painter.translate(_HEIGHT / 2, _HEIGHT / 2)
        for patch in patches(self._map, self._result.browser.GetSelectedItemNumber()):
            outline = qt.QPainterPath(qt.QPointF(*patch.outline[-1].tolist()))
            for x, y in patch.outline.tolist():
                outline.lineTo(x, y)
            painter.setPen(qt.QColor("white"))
            painter.setBrush(qt.QBrush(qt.QColor(*patch.rgb.tolist())))
            painter.drawPath(outline)
            _write(painter, qt.QColor(*patch.ink), patch.text, *patch.middle.tolist())
        for label in SIDE_LABELS[self._orientation]:
            _write(painter, ink, *label)
        for step, rgb in enumerate(palette(np.linspace(1, 0, 50)).tolist()):
            painter.fillRect(130, 4 * step - 100, 10, 4, qt.QColor(*rgb))
        ticks = self._map.ticks
        for tick, y in zip(ticks, np.linspace(100, -100, len(ticks)).tolist(), strict=True):
            _write(painter, ink, f"{tick:g}", 156, y)
        painter.end()
        self.bullseye.setPixmap(picture)


def _write(painter: qt.QPainter, ink: qt.QColor, text: str, x: float, y: float, degrees: float = 0) -> None:
    painter.save()
    painter.setPen(ink)
    painter.translate(x, y)
    painter.rotate(degrees)
    painter.drawText(qt.QRectF(-40, -10, 80, 20), qt.Qt.AlignCenter, text)
    painter.restore()
