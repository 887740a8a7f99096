"""Changing end-diastole, end-systole, height and weight."""

from collections.abc import Callable
from dataclasses import replace

import qt
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal
from cardiac4d.measurements.choices import HEIGHTS_CM, NO_CHOICES, WEIGHTS_KG, Choices
from cardiac4d.measurements.measurements import Measurements
from cardiac4d.slicer_app.widgets.buttons import button, row
from cardiac4d.slicer_app.widgets.labels import ERROR, plainLabel, setMessage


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
