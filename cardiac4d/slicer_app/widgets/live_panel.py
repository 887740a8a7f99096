"""The Live section: prepare a heart from a stack, then move it with a scanner's slices, a replay or a recording."""

import time
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal
from cardiac4d.core.structures import LV, RV
from cardiac4d.live.protocol import DEFAULT_PORT, LOOPBACK
from cardiac4d.live.recording import SUFFIX
from cardiac4d.live.status import StreamState, StreamStatus
from cardiac4d.scene.views import LIVE_LAYOUTS
from cardiac4d.slicer_app.displays.live import LiveDisplay, VolumeWatch
from cardiac4d.slicer_app.live_messages import SHOWN_SLICES, Update, pack_slices, unpack_heart, unpack_update
from cardiac4d.slicer_app.logic import ChosenInput
from cardiac4d.slicer_app.widgets.controls import ERROR, WARNING, button, plainLabel, row, setMessage
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.worker import Message
from cardiac4d.slicer_app.worker_client import Job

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
            "source": {SERVER: "server", VOLUME: "application", REPLAY: "replay"}[self.kindBox.currentIndex],
            "address": self.addressEdit.text,
            "slices": self.slicesBox.value,
        }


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
            LV: _("LV EF (%)"),
            RV: _("RV EF (%)"),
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
        for line, widget in ((0, self.banner), (3, self.doubtLabel), (4, self.countsLabel)):
            layout.addWidget(widget, line, 0, 1, len(names))

    def showStatus(self, title: str, status: StreamStatus, delayMs: float) -> None:
        live = status.state == StreamState.LIVE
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


def _reason(state: StreamState) -> str:
    return {
        StreamState.WAITING: _("waiting for the sender"),
        StreamState.SILENT: _("no frames are arriving"),
        StreamState.FROZEN: _("the image has stopped changing"),
        StreamState.MISSED: _("the slices miss the heart"),
        StreamState.BEHIND: _("the display has fallen behind"),
        StreamState.OFF: _("stopped"),
    }[state]


_TICK_MS = 10  # for a followed volume, and for a frame that has grown old


class LivePanel(qt.QWidget):
    """From Prepare to End is one job in the module's worker. The owner connects `prepareButton` to `prepare`."""

    preparing = qt.Signal()

    def __init__(self, runPanel: RunPanel, parent: qt.QWidget | None = None) -> None:
        super().__init__(parent)
        self.display: LiveDisplay | None = None
        self._runPanel = runPanel
        self._runNumber, self._running, self._replaying = 0, False, False
        self._update: Update | None = None
        self._status = StreamStatus(StreamState.OFF)
        self._watch: VolumeWatch | None = None
        self._timer = qt.QTimer()
        self._timer.timeout.connect(self._tick)
        self._build()
        runPanel.client.busyChanged.connect(self._onBusyChanged)
        self._showControls()

    def prepare(self, source: ChosenInput | None, *, replay: bool = False) -> None:
        """source: None for the phantom. replay: start one as soon as the heart is built."""
        self.preparing.emit()
        built = _("The heart is built from {source}")
        setMessage(self.builtLabel, built.format(source=source.description if source else _("the built-in phantom")))
        self._runPanel.client.run(
            Job(
                "live",
                prepare=lambda folder: {"source": source.pathFor(folder), "series": source.series} if source else {},
                collect=lambda folder: None,
                onNotice=lambda notice: (
                    self._onHeart(notice["heart"], replay) if "heart" in notice else self._onNotice(notice)
                ),
            )
        )

    def start(self) -> None:
        kind, volume = self.source.kindBox.currentIndex, self.source.volumeBox.currentNode()
        if kind == VOLUME and volume is None:
            setMessage(self.problemLabel, _("There is no volume to follow; connect in OpenIGTLinkIF first."))
            return
        setMessage(self.problemLabel, None)
        self._runNumber += 1
        self._running, self._replaying = True, kind == REPLAY
        self._watch = VolumeWatch(volume) if kind == VOLUME else None
        self._order("start", run=self._runNumber, **self.source.order())
        self._timer.start(_TICK_MS)
        self._showStatus(StreamStatus(StreamState.WAITING))
        self._showControls()

    def stop(self) -> None:
        self._order("stop")
        self._timer.stop()
        self._running, self._update, self._watch = False, None, None
        self._showStatus(self._status.without_figures(StreamState.OFF))
        self._showControls()

    def record(self, path: Path | None) -> None:
        """None ends the recording."""
        self._order("record", path=path and str(path))

    def end(self) -> None:
        self._order("end")
        self.cleanup()

    def cleanup(self) -> None:
        if self.display:
            self.stop()
            self.display.remove()
            self.display = None
        self._showControls()

    def _build(self) -> None:
        self.prepareButton = qt.QPushButton(_("Prepare"))
        self.prepareButton.toolTip = _("Build the heart from the study above, ready for live slices.")
        self.playButton = button(_("Play back..."), _("Play a recorded run."), self._askWhatToPlay)
        self.demoButton = button(
            _("Demo"), _("Watch the built-in phantom, with no study."), lambda: self.prepare(None, replay=True)
        )
        self.startButton = button(_("Start"), "", self.start)
        self.stopButton = button(_("Stop"), "", self.stop)
        self.recordButton = button(_("Record..."), _("Keep the stack and the slices in a file."), self._askWhere)
        self.stopRecordingButton = button(_("Stop recording"), "", lambda: self.record(None))
        self.stopRecordingButton.hide()
        self.endButton = button(_("End"), _("Put this heart away."), self.end)
        self.source, self.readout = LiveSource(), LiveReadout()
        self.builtLabel, self.warningsLabel, self.problemLabel = plainLabel(), plainLabel(WARNING), plainLabel(ERROR)

        self._before, self._during = qt.QWidget(), qt.QWidget()
        before, during, layout = qt.QVBoxLayout(self._before), qt.QVBoxLayout(self._during), qt.QVBoxLayout(self)
        before.addLayout(row(self.prepareButton, self.playButton, self.demoButton))
        for widget in (self.builtLabel, self.warningsLabel, self.source, self.problemLabel, self.readout):
            during.addWidget(widget)
        buttons = row(self.startButton, self.stopButton, self.recordButton, self.stopRecordingButton, self.endButton)
        during.insertLayout(during.indexOf(self.problemLabel), buttons)
        for box in (before, during, layout):
            box.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._before)
        layout.addWidget(self._during)

    def _order(self, order: str, **details: object) -> None:
        self._runPanel.client.note({"order": order, **details})

    def _onBusyChanged(self) -> None:
        if not self._runPanel.client.busy:  # ended, cancelled or lost
            self.cleanup()
        self._showControls()

    def _onHeart(self, packed: Message, replay: bool) -> None:
        heart = unpack_heart(packed)
        self._runPanel.hideProgress()
        slicer.app.layoutManager().setLayout(LIVE_LAYOUTS[1])
        self.display = LiveDisplay(slicer.mrmlScene, heart)
        setMessage(self.warningsLabel, "\n\n".join(heart.warnings))
        setMessage(self.problemLabel, None)
        self._showRecording(False)
        self._showStatus(StreamStatus(StreamState.OFF))
        self._showControls()
        self.source.kindBox.enabled = not replay  # a scanner's slices must never move the phantom's or an old heart
        self.source.kindBox.currentIndex = REPLAY if replay else SERVER
        if replay:
            self.start()

    def _onNotice(self, notice: Message) -> None:
        if "device" in notice:
            device = _("Device: {device}").format(device=notice["device"])
            setMessage(self.builtLabel, f"{self.builtLabel.text}\n{device}")
        elif "recording" in notice:
            self._showRecording(notice["recording"])
        elif "warnings" in notice:
            setMessage(self.warningsLabel, "\n\n".join([self.warningsLabel.text, *notice["warnings"]]).strip())
        elif "problem" in notice:
            setMessage(self.problemLabel, notice["problem"])
            if not notice["running"]:
                self.stop()
        elif self.display and self._running and notice["run"] == self._runNumber:
            self._show(self.display, unpack_update(notice["update"]))

    def _show(self, display: LiveDisplay, update: Update) -> None:
        slicesBefore = len(self._update.slices) if self._update else 0
        self._update = update
        if len(update.slices) not in (0, slicesBefore):
            slicer.app.layoutManager().setLayout(LIVE_LAYOUTS[len(update.slices)])
        with slicer.util.RenderBlocker():  # or a slice could be drawn with the last frame's outlines
            display.show(update)
            self._showStatus(update.status_at(time.time()), 1000 * (time.time() - update.arrived_s))
        slicer.util.forceRenderAllViews()  # before asking for the next frame, which would grow old meanwhile
        if update.status.state == StreamState.OFF:
            self.stop()
        else:
            self._order("next")

    def _tick(self) -> None:
        try:
            if self._watch and (sent := self._watch.take(time.time())):
                self._order("slices", **pack_slices(sent))
        except Refusal as refusal:
            self.stop()
            setMessage(self.problemLabel, str(refusal))
        if self._update and (status := self._update.status_at(time.time())) != self._status:
            self._showStatus(status)

    def _showStatus(self, status: StreamStatus, delayMs: float = 0) -> None:
        self._status = status
        live = status.state == StreamState.LIVE
        title = _("NOT LIVE") if not live else _("REPLAY") if self._replaying else _("LIVE")
        self.readout.showStatus(title, status, delayMs)
        if self.display:
            self.display.mark(title, live=live)

    def _showControls(self) -> None:
        self._before.visible, self._during.visible = self.display is None, self.display is not None
        self._before.enabled = not self._runPanel.client.busy
        self.startButton.visible = self.source.enabled = not self._running
        self.stopButton.visible = self.recordButton.enabled = self._running

    def _showRecording(self, recording: bool) -> None:
        self.recordButton.visible, self.stopRecordingButton.visible = not recording, recording

    def _askWhere(self) -> None:
        name = time.strftime(f"Live %Y-%m-%d %H.%M.%S{SUFFIX}")
        options = qt.QFileDialog.DontConfirmOverwrite  # a recording never replaces a file
        if path := qt.QFileDialog.getSaveFileName(self, _("Record to"), name, _fileFilter(), "", options):
            self.record(Path(path.removesuffix(SUFFIX) + SUFFIX))

    def _askWhatToPlay(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self, _("Choose a recording"), "", _fileFilter()):
            self.prepare(ChosenInput(Path(path)), replay=True)


def _fileFilter() -> str:
    return _("Live recording (*{suffix})").format(suffix=SUFFIX)
