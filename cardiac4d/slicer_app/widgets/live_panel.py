"""The Live section: prepare a heart from a stack, then move it with a scanner's slices, a replay or a recording."""

import time
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal
from cardiac4d.live.recording import SUFFIX
from cardiac4d.live.status import State, Status
from cardiac4d.scene.layout import LIVE_LAYOUTS
from cardiac4d.slicer_app.displays.live import LiveDisplay
from cardiac4d.slicer_app.displays.live_volume import VolumeWatch
from cardiac4d.slicer_app.live_messages import Update, pack_shot, unpack_heart, unpack_update
from cardiac4d.slicer_app.widgets.buttons import button, row
from cardiac4d.slicer_app.widgets.labels import ERROR, WARNING, plainLabel, setMessage
from cardiac4d.slicer_app.widgets.live_readout import LiveReadout
from cardiac4d.slicer_app.widgets.live_source import REPLAY, SERVER, VOLUME, LiveSource
from cardiac4d.slicer_app.widgets.run_panel import RunPanel
from cardiac4d.slicer_app.widgets.source_chooser import Source
from cardiac4d.slicer_app.widgets.worker_client import Job
from cardiac4d.slicer_app.worker import Message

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
        self._status = Status(State.OFF)
        self._watch: VolumeWatch | None = None
        self._timer = qt.QTimer()
        self._timer.timeout.connect(self._tick)
        self._build()
        runPanel.busyChanged.connect(self._onBusyChanged)
        self._showControls()

    def prepare(self, source: Source | None, *, replay: bool = False) -> None:
        """source: None for the phantom. replay: start one as soon as the heart is built."""
        self.preparing.emit()
        built = _("The heart is built from {source}")
        setMessage(self.builtLabel, built.format(source=source.description if source else _("the built-in phantom")))
        self._runPanel.run(
            Job(
                "live",
                prepare=lambda folder: (
                    {"source": str(source.pathFor(folder)), "series": source.series} if source else {}
                ),
                collect=lambda folder: None,
                onNews=lambda news: self._onHeart(news["heart"], replay) if "heart" in news else self._onNews(news),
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
        self._showStatus(Status(State.WAITING))
        self._showControls()

    def stop(self) -> None:
        self._order("stop")
        self._timer.stop()
        self._running, self._update, self._watch = False, None, None
        self._showStatus(self._status.without_figures(State.OFF))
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
        self._showStatus(Status(State.OFF))
        self._showControls()
        self.source.kindBox.enabled = not replay  # a scanner's slices must never move the phantom's or an old heart
        self.source.kindBox.currentIndex = REPLAY if replay else SERVER
        if replay:
            self.start()

    def _onNews(self, news: Message) -> None:
        if "device" in news:
            device = _("Device: {device}").format(device=news["device"])
            setMessage(self.builtLabel, f"{self.builtLabel.text}\n{device}")
        elif "recording" in news:
            self._showRecording(news["recording"])
        elif "warnings" in news:
            setMessage(self.warningsLabel, "\n\n".join([self.warningsLabel.text, *news["warnings"]]).strip())
        elif "problem" in news:
            setMessage(self.problemLabel, news["problem"])
            if not news["running"]:
                self.stop()
        elif self.display and self._running and news["run"] == self._runNumber:
            self._show(self.display, unpack_update(news["update"]))

    def _show(self, display: LiveDisplay, update: Update) -> None:
        slicesBefore = len(self._update.slices) if self._update else 0
        self._update = update
        if len(update.slices) not in (0, slicesBefore):
            slicer.app.layoutManager().setLayout(LIVE_LAYOUTS[len(update.slices)])
        with slicer.util.RenderBlocker():  # or a slice could be drawn with the last frame's outlines
            display.show(update)
            self._showStatus(update.status_at(time.time()), 1000 * (time.time() - update.arrived_s))
        slicer.util.forceRenderAllViews()  # before asking for the next frame, which would grow old meanwhile
        if update.status.state == State.OFF:
            self.stop()
        else:
            self._order("next")

    def _tick(self) -> None:
        try:
            if self._watch and (shot := self._watch.take(time.time())):
                self._order("shot", **pack_shot(shot))
        except Refusal as refusal:
            self.stop()
            setMessage(self.problemLabel, str(refusal))
        if self._update and (status := self._update.status_at(time.time())) != self._status:
            self._showStatus(status)

    def _showStatus(self, status: Status, delayMs: float = 0) -> None:
        self._status = status
        live = status.state == State.LIVE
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
            self.prepare(Source(Path(path)), replay=True)


def _fileFilter() -> str:
    return _("Live recording (*{suffix})").format(suffix=SUFFIX)
