"""The drawing panel's buttons for the network, and the box or scribble that is being dragged."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import qt
from slicer.i18n import tr as _

from cardiac4d.radial.contours.authors import Author
from cardiac4d.slicer_app.annotation.editor import Editor
from cardiac4d.slicer_app.annotation.prompt import Prompt
from cardiac4d.slicer_app.annotation.proposals import Proposals
from cardiac4d.slicer_app.annotation.review import Review
from cardiac4d.slicer_app.widgets.actions import Actions
from cardiac4d.slicer_app.widgets.job_chain import JobChain
from cardiac4d.slicer_app.widgets.labels import plainLabel, setMessage
from cardiac4d.slicer_app.widgets.weights_chooser import chosenWeights
from cardiac4d.slicer_app.widgets.worker_client import Job


class ProposalControls:
    """onTaken: is called when proposals have arrived, with a sentence if some slices got none.

    stop: is called before each command, to stop the beat from playing.
    deviceLabel: for the owner to place where every stage shows it.
    """

    review: Review

    def __init__(
        self, keys: Actions, jobs: JobChain, stop: Callable[[], object], onTaken: Callable[[str | None], None]
    ) -> None:
        self._jobs, self._onTaken = jobs, onTaken
        self.prompt: Prompt | None = None
        self.deviceLabel = plainLabel()

        def button(text: str, key: str, tip: str, command: Callable[[], object], **toggle: bool) -> qt.QPushButton:
            return keys.button(text, key, tip, lambda: (stop(), command()), **toggle)

        def soon(command: Callable[[], object]) -> Callable[[], object]:
            """After the panel has refreshed, which would wipe out a refusal."""
            return lambda: qt.QTimer.singleShot(0, command)

        self.proposeButtons = [
            button(_("Slice"), "P", _("Let the network outline this slice."), soon(self.proposeSlice)),
            button(_("Frame"), "Shift+P", _("Every angle of this frame."), soon(lambda: self.propose(False))),
            button(_("Study"), "A", _("Every frame. Your own contours stay."), soon(lambda: self.propose(True))),
        ]
        self.acceptButtons = [
            button(_("Frame"), "K", _("Keep this frame's proposals."), lambda: self.review.accept(whole_study=False)),
            button(_("All"), "Shift+K", _("Keep every proposal."), lambda: self.review.accept(whole_study=True)),
        ]
        self.doubtfulButton = button(
            _("Doubtful"), "W", _("Go to the next of the proposals that are most likely to be wrong."), self._offer
        )
        boxTip, scribbleTip = _("Drag a box round the ventricle."), _("Drag along the middle of the wall.")
        self.boxButton = button(_("Box"), "B", boxTip, lambda: self.scribbleButton.setChecked(False), checked=False)
        self.scribbleButton = button(
            _("Scribble"), "L", scribbleTip, lambda: self.boxButton.setChecked(False), checked=False
        )
        keys.key("Esc", self.putToolAway)

    @property
    def hint(self) -> str | None:
        if self.boxButton.checked:
            return _("Drag a box that just touches the outside of the ventricle's wall. Esc cancels.")
        if self.scribbleButton.checked:
            return _("Hold the button down and drag along the middle of the wall, round the apex. Esc cancels.")
        return None

    def follow(self, editor: Editor) -> None:
        if not (hasattr(self, "review") and self.review.editor is editor):
            self.review = Review(editor)

    def refresh(self) -> None:
        editor = self.review.editor
        proposed = editor.annotation.authors == Author.PROPOSED
        self.acceptButtons[0].enabled = bool(proposed[editor.place[0]].any())
        self.acceptButtons[1].enabled = self.doubtfulButton.enabled = bool(proposed.any())

    def press(self, point: np.ndarray) -> bool:
        """Returns whether a box or a scribble has begun."""
        self.prompt = Prompt(self.boxButton.checked, [point]) if self.hint else None
        return self.prompt is not None

    def putToolAway(self) -> None:
        self.prompt, self.boxButton.checked, self.scribbleButton.checked = None, False, False

    def proposeSlice(self, prompt: Prompt | None = None) -> None:
        self._run("propose_slice", lambda job: self.review.prepare_slice(job, prompt))

    def propose(self, wholeStudy: bool, then: Callable[[], object] | None = None) -> None:
        self._run("propose", lambda job: self.review.prepare_case(whole_study=wholeStudy), then)

    def _offer(self) -> None:
        self.review.go_to_most_doubtful()

    def _run(self, name: str, prepare: Callable[[Path], dict], then: Callable[[], object] | None = None) -> None:
        notes: list[str | None] = []

        def finish() -> None:
            self._onTaken(notes[0])
            if then:
                then()

        def collect(job: Path) -> None:
            proposals = Proposals.load(job)
            setMessage(self.deviceLabel, _("The network's device: {device}").format(device=proposals.device))
            notes.append(self.review.take(proposals))

        self._jobs.run(Job(name, lambda job: prepare(job) | {"weights": chosenWeights()}, collect), finish)
