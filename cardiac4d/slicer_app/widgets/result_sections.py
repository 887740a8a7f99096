"""The parts of the result panel: display options, the choice of frames and body size, and export."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import HEIGHTS_CM, NO_CHOICES, WEIGHTS_KG, Choices, Measurements, Orientation
from cardiac4d.measurements.display import ORIENTATION_NOTES, SIDE_LABELS, WallMap, palette, patches
from cardiac4d.scene.alignment import is_aligned, set_aligned
from cardiac4d.scene.result import ResultNodes
from cardiac4d.scene.views import show_chart, shown_chart
from cardiac4d.slicer_app.displays.analysis import Analysis, hand_over, with_exports
from cardiac4d.slicer_app.widgets.controls import ERROR, button, group, plainLabel, row, setMessage
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.worker import Message
from cardiac4d.slicer_app.worker_client import Job


class ChoicesPanel(qt.QWidget):
    """Its fields always show what the numbers rest on: a refused change is taken back.

    apply: measures anew and calls `setMeasurements`, or raises a `Refusal`. currentFrame: the one on show.
    """

    def __init__(self, apply: Callable[[Choices], None], currentFrame: Callable[[], int]) -> None:
        super().__init__()
        self._apply = apply
        self._measurements: Measurements | None = None
        self.edBox, self.esBox = qt.QSpinBox(), qt.QSpinBox()
        self.edBox.toolTip = self.esBox.toolTip = _("Frames count from 0.")
        self.heightBox, self.weightBox = _sizeBox(" cm", HEIGHTS_CM[1]), _sizeBox(" kg", WEIGHTS_KG[1])
        self._boxes = {"ed_frame": self.edBox, "es_frame": self.esBox}
        self._boxes |= {"height_cm": self.heightBox, "weight_kg": self.weightBox}
        for name, box in self._boxes.items():
            box.keyboardTracking = False
            signal = "valueChanged(int)" if name.endswith("frame") else "valueChanged(double)"
            box.connect(signal, lambda value, name=name: self._change(name, value))

        text, toolTip = _("Use this frame"), _("Take the frame that is on show.")
        self.useAsEdButton = button(text, toolTip, lambda: self.edBox.setValue(currentFrame()))
        self.useAsEsButton = button(text, toolTip, lambda: self.esBox.setValue(currentFrame()))
        self.resetButton = button(
            _("Undo these changes"), _("Go back to what the images and the method gave."), lambda: self._try(NO_CHOICES)
        )
        self.errorLabel = plainLabel(ERROR)

        layout = qt.QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow(_("End-diastolic frame:"), row(self.edBox, self.useAsEdButton))
        layout.addRow(_("End-systolic frame:"), row(self.esBox, self.useAsEsButton))
        layout.addRow(_("Height and weight:"), row(self.heightBox, self.weightBox))
        layout.addRow(self.errorLabel)
        layout.addRow(self.resetButton)

    def setMeasurements(self, measurements: Measurements | None) -> None:
        self._measurements = measurements
        setMessage(self.errorLabel, None)
        if measurements is None:
            return
        values = (measurements.ed_frame, measurements.es_frame, *measurements.size)
        for box, value in zip(self._boxes.values(), values, strict=True):
            box.blockSignals(True)
            if box in (self.edBox, self.esBox):
                box.maximum = measurements.frames - 1
            box.value = value or 0
            box.blockSignals(False)
        self.resetButton.enabled = bool(measurements.edits)

    def _change(self, name: str, value: float) -> None:
        if self._measurements:
            self._try(self._measurements.choices, **{name: value if value or name.endswith("frame") else None})

    def _try(self, choices: Choices, **changes: float | None) -> None:
        try:
            self._apply(replace(choices, **changes))  # type: ignore[arg-type]
        except Refusal as refusal:
            self.setMeasurements(self._measurements)
            setMessage(self.errorLabel, str(refusal))


def _sizeBox(unit: str, most: float) -> qt.QDoubleSpinBox:
    box = qt.QDoubleSpinBox()
    box.decimals, box.maximum, box.suffix, box.specialValueText = 1, most, unit, _("unknown")
    box.buttonSymbols = qt.QAbstractSpinBox.NoButtons
    box.toolTip = _("Of the patient whose heart this is, for the indexed values; never a mother's for a fetus.")
    return box


_WIDTH, _HEIGHT = 300, 240  # of the bull's-eye and its colour bar


class DisplayPanel(qt.QWidget):
    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self._result: ResultNodes | None = None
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

    def setResult(self, result: ResultNodes | None) -> None:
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


class ExportPanel(qt.QWidget):
    """An export is of the result as it stood when it began. It has a worker of its own, so other work can go on."""

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self._name = ""
        self._analysis: Analysis | None = None
        self.boxes = {
            "dicom": qt.QCheckBox(_("DICOM segmentations and report")),
            "stl": qt.QCheckBox(_("STL surfaces at ED and ES")),
            "paraview": qt.QCheckBox(_("ParaView time series")),
            "tetrahedra": qt.QCheckBox(_("Tetrahedral mesh of the wall")),
            "video": qt.QCheckBox(_("Video of the beat")),
        }
        self.runPanel = RunPanel()
        self.runPanel.runButton.text = _("Export...")
        self.runPanel.runButton.toolTip = _("Save the results, with these files, as a new folder.")
        self.runPanel.runButton.minimumHeight = 0
        self.runPanel.runButton.clicked.connect(lambda: self._askWhere())
        self.runPanel.busyChanged.connect(self._updateEnabled)
        self.savedLabel = plainLabel()

        for box in self.boxes.values():
            box.toggled.connect(lambda checked: self._updateEnabled())
        self.section = group(_("Export"), *self.boxes.values(), self.runPanel, self.savedLabel)
        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.section)
        self.setAnalysis("", None)

    def setAnalysis(self, name: str, analysis: Analysis | None) -> None:
        if analysis is not self._analysis and not self.runPanel.client.busy:
            self.runPanel.cancel()  # the last export's outcome is not this result's
            setMessage(self.savedLabel, None)
        self._name, self._analysis = name, analysis
        dicom = self.boxes["dicom"]
        dicom.enabled = bool(analysis and analysis.images.sources)
        dicom.checked = dicom.checked and bool(analysis and analysis.images.sources)
        dicom.toolTip = _("Only for a cine MRI that was read from DICOM files.")
        self._updateEnabled()

    def export(self, parent: Path) -> None:
        analysis, name = self._analysis, _("{study} results").format(study=self._name)
        if analysis is None:
            return

        def prepare(folder: Path) -> Message:
            hand_over(analysis, folder)
            return {"exports": [key for key, box in self.boxes.items() if box.checked]}

        def collect(folder: Path) -> None:
            try:
                saved = with_exports(analysis, folder).save(parent, name)
            except OSError as error:
                message = _("Nothing was exported ({cause}); choose a folder that you may write to, with free space.")
                raise Refusal(message.format(cause=error)) from error
            setMessage(self.savedLabel, _("Saved in {folder}").format(folder=saved))

        setMessage(self.savedLabel, None)
        self.runPanel.run(Job("export", prepare, collect))

    def cleanup(self) -> None:
        self.runPanel.client.close()

    def _askWhere(self) -> None:
        if parent := qt.QFileDialog.getExistingDirectory(self, _("Choose where to make the results folder")):
            self.export(Path(parent))

    def _updateEnabled(self) -> None:
        chosen = any(box.checked for box in self.boxes.values())
        self.runPanel.runButton.enabled = bool(self._analysis) and chosen and not self.runPanel.client.busy
