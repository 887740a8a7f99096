"""What has been drawn on a case, with undo. Every change goes to the disk at once."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.io.feecho4d import Place, in_threads, read_case
from cardiac4d.radial.angles import widest_gap_degrees
from cardiac4d.radial.contours.authors import Author, Mark, author, authors_of
from cardiac4d.radial.reconstruct import SAFE_GAP_DEGREES
from cardiac4d.slicer_app.annotation.proposals import Proposals
from cardiac4d.slicer_app.annotation.sketch import Sketch
from cardiac4d.slicer_app.annotation.store import CaseFiles


@dataclass(frozen=True)
class _State:
    """Of one place. pixels: only where they do not follow from a sketch; deflated, since a step may hold a study."""

    place: Place
    sketch: Sketch | None = None
    pixels: bytes | None = None
    mark: Mark | None = None


class Annotation:
    """case: holds the masks, proposals too, and which exist; its images stay on the disk until `image` needs one.

    authors: (frames, slices) of `Author`. marks: of the network's masks.
    revisions: (frames,), rises whenever a mask of that frame, or its author, changes.
    save_error: why some changes are only in memory, or None. They are tried again with every later change.
    """

    def __init__(self, folder: Path) -> None:
        case = read_case(folder, images=False)
        self.masks = np.zeros(case.images.shape, np.uint8) if case.masks is None else case.masks
        self.case, self.grid = replace(case, masks=self.masks), case.grid
        self.revisions = np.zeros(case.frames, int)
        self.save_error: OSError | None = None
        self._files = CaseFiles(folder, case.name)
        self._sketches, self.marks = self._files.read(self.masks, case.drawn)
        self.authors = authors_of(case.drawn, self.marks)
        self._traced: dict[Place, Sketch | None] = {}
        self._undo: list[list[_State]] = []
        self._redo: list[list[_State]] = []
        self._unsaved: set[Place] = set()
        self._saved_phases = self.phases

    @property
    def folder(self) -> Path:
        return self._files.folder

    @property
    def phases(self) -> tuple[int | None, int | None]:
        """The frames marked as ED and ES."""
        return self.case.ed_frame, self.case.es_frame

    @property
    def state(self) -> tuple:
        """Equal to an earlier one only if nothing that a reconstruction uses has changed since."""
        return self, self.revisions.sum(), self.phases

    @property
    def checked(self) -> np.ndarray:
        """(frames, slices): drawn or accepted."""
        return self.authors > Author.PROPOSED

    @property
    def drawn(self) -> list[Place]:
        """Or accepted."""
        return [(frame, index) for frame, index in np.argwhere(self.checked).tolist()]

    @property
    def unfinished(self) -> list[Place]:
        return sorted(place for place, sketch in self._sketches.items() if not sketch.finished)

    @property
    def has_both_phases(self) -> bool:
        """Two frames have contours at enough angles, whoever made them."""
        return sum(widest_gap_degrees(drawn) <= SAFE_GAP_DEGREES for drawn in self.case.drawn) > 1

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def image(self, place: Place) -> np.ndarray:
        """(rows, columns), uint8; black where the case has none."""
        image = self._files.read_slice(place)
        if image is not None and image.shape != self.masks.shape[2:]:
            raise Refusal("This image is not the size of the case's others: save it at that size.")
        return self.case.images[place] if image is None else image

    def sketch(self, place: Place) -> Sketch | None:
        """The network's masks and other programs' are traced, which does not change them. No U gives None."""
        if place in self._sketches or not self.case.drawn[place]:
            return self._sketches.get(place)
        if place not in self._traced:
            self._traced[place] = None
            with suppress(Refusal):
                self._traced[place] = Sketch.traced(self.masks[place], self.grid)
        return self._traced[place]

    def is_open(self, place: Place) -> bool:
        """To a proposal: nothing of the annotator's is there, finished or not."""
        return self.authors[place] <= Author.PROPOSED and place not in self._sketches

    def put(self, place: Place, sketch: Sketch | None, mark: Mark | None = None) -> None:
        """None clears the place."""
        self._do([_State(place, sketch, mark=mark)])

    def propose(self, proposals: Proposals) -> list[Place]:
        """As one step. Returns the places that took one."""
        offers = zip(proposals.places.tolist(), proposals.masks, proposals.doubts.tolist(), strict=True)
        states = [
            _State((frame, index), None, _deflated(mask), Mark(doubt, proposals.weights))
            for (frame, index), mask, doubt in offers
            if self.is_open((frame, index)) and mask.any()
        ]
        self._do(states)
        return [state.place for state in states]

    def accept(self, proposed: Iterable[Place]) -> None:
        """As one step. Their pixels stay as they are."""
        self._do([replace(self._state(place), mark=replace(self.marks[place], accepted=True)) for place in proposed])

    def undo(self) -> list[Place]:
        self._redo.append(self._swap(self._undo.pop()))
        return [state.place for state in self._redo[-1]]

    def redo(self) -> list[Place]:
        self._undo.append(self._swap(self._redo.pop()))
        return [state.place for state in self._undo[-1]]

    def mark(self, ed_frame: int | None, es_frame: int | None) -> None:
        self.case = replace(self.case, ed_frame=ed_frame, es_frame=es_frame)
        self.save()

    def save(self) -> None:
        def write(place: Place) -> None:
            self._files.write(place, self.masks[place], self._sketches.get(place), self.marks.get(place))
            self._unsaved.remove(place)

        try:
            in_threads(write, sorted(self._unsaved))
            if self.phases != self._saved_phases:
                self._files.write_phases(*self.phases)
                self._saved_phases = self.phases
        except OSError as error:
            self.save_error = error
        else:
            self.save_error = None

    def move_to(self, folder: Path) -> None:
        """Copy the case to a new folder and go on there, with whatever could not be saved. The old folder stays."""
        self._unsaved |= self._files.copy_to(folder, self.case)
        self.save()

    def follow(self, folder: Path) -> None:
        """Go on in this copy of the case."""
        self._files.follow(folder)

    def _do(self, states: list[_State]) -> None:
        if states:
            self._undo.append(self._swap(states))
            self._redo.clear()

    def _swap(self, states: list[_State]) -> list[_State]:
        before = [self._state(state.place) for state in states]
        for state in states:
            self._set(state)
        self.save()
        return before

    def _state(self, place: Place) -> _State:
        sketch = self._sketches.get(place)
        pixels = _deflated(self.masks[place]) if self.case.drawn[place] and not sketch else None
        return _State(place, sketch, pixels, self.marks.get(place))

    def _set(self, state: _State) -> None:
        place, mask = state.place, np.zeros(self.masks.shape[2:], np.uint8)
        for known in (self._sketches, self._traced, self.marks):
            known.pop(place, None)
        if state.sketch:
            self._sketches[place], mask = state.sketch, state.sketch.mask(self.grid)
        elif state.pixels:
            mask = np.frombuffer(zlib.decompress(state.pixels), np.uint8).reshape(mask.shape)
        if state.mark:
            self.marks[place] = state.mark
        by = author(bool(mask.any()), state.mark)
        self.revisions[place[0]] += by != self.authors[place] or not np.array_equal(self.masks[place], mask)
        self.masks[place], self.case.drawn[place], self.authors[place] = mask, by != Author.NOBODY, by
        self._unsaved.add(place)


def _deflated(mask: np.ndarray) -> bytes:
    return zlib.compress(mask.tobytes(), 1)
