"""Choosing where live slices come from."""

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.live.address import DEFAULT_PORT, LOOPBACK
from cardiac4d.slicer_app.live_messages import SHOWN_SLICES
from cardiac4d.slicer_app.worker import Message

# A setting of the application: opening someone's scene must not choose what is connected to.
ADDRESS_SETTING = "Cardiac4D/LiveAddress"
SERVER, VOLUME, REPLAY = range(3)


class LiveSource(qt.QWidget):
    def __init__(self, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.kindBox = qt.QComboBox()
        self.kindBox.addItems([_("OpenIGTLink server"), _("Volume in the scene"), _("Replay of the study")])

        self.addressEdit = qt.QLineEdit(qt.QSettings().value(ADDRESS_SETTING, f"{LOOPBACK}:{DEFAULT_PORT}"))
        self.addressEdit.toolTip = _("The scanner's host and port.")
        self.addressEdit.textChanged.connect(lambda text: qt.QSettings().setValue(ADDRESS_SETTING, text))
        self.volumeBox = slicer.qMRMLNodeComboBox()
        self.volumeBox.nodeTypes = ["vtkMRMLScalarVolumeNode"]
        self.volumeBox.showChildNodeTypes = self.volumeBox.addEnabled = self.volumeBox.removeEnabled = False
        self.volumeBox.toolTip = _("A volume that SlicerOpenIGTLink updates.")
        self.volumeBox.setMRMLScene(slicer.mrmlScene)
        self.slicesBox = qt.QSpinBox()
        self.slicesBox.setRange(1, SHOWN_SLICES)
        self.slicesBox.prefix = _("Slices: ")

        self._details = qt.QStackedWidget()
        self._details.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        for widget in (self.addressEdit, self.volumeBox, self.slicesBox):
            self._details.addWidget(widget)
        self.kindBox.connect("currentIndexChanged(int)", self._details, "setCurrentIndex(int)")
        layout = qt.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(qt.QLabel(_("From:")))
        layout.addWidget(self.kindBox)
        layout.addWidget(self._details, 1)

    def order(self) -> Message:
        """The part of the worker's `start` that says where from."""
        return {
            "source": {SERVER: "server", VOLUME: "shots", REPLAY: "replay"}[self.kindBox.currentIndex],
            "address": self.addressEdit.text,
            "slices": self.slicesBox.value,
        }
