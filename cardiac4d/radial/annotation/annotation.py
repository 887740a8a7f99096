"""What has been drawn on a case, with undo. Every change goes to the disk at once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.io.feecho4d import read_case
from cardiac4d.io.feecho4d.pictures import Place
from cardiac4d.radial.annotation.sketch import Sketch
from cardiac4d.radial.annotation.store import CaseFiles


@dataclass(frozen=True)
class _State:
    """Of one place. mask: only where it is another program's, and so does not follow from a sketch."""

    place: Place
    sketch: Sketch | None
    mask: np.ndarray | None = None


class Annotation:
    """case: holds the masks, and which of them are drawn; its images stay on the disk until `picture` needs one.

    revisions: (frames,), rises whenever a mask of that frame changes.
    save_error: why some changes are only in memory, or None. They are tried again with every later change.
    """

    def __init__(self, folder: Path) -> None:
        case = read_case(folder, images=False)
        self.masks = np.zeros(case.images.shape, np.uint8) if case.masks is None else case.masks
        self.case, self.grid = replace(case, masks=self.masks), case.grid
        self.revisions = np.zeros(case.frames, int)
        self.save_error: OSError | None = None
        self._files = CaseFiles(folder, case.name)
        self._sketches = self._files.read_sketches(self.masks)
        self._traced: dict[Place, Sketch | None] = {}
        self._undo: list[_State] = []
        self._redo: list[_State] = []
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
    def drawn(self) -> list[Place]:
        return [(frame, index) for frame, index in np.argwhere(self.case.drawn).tolist()]

    @property
    def unfinished(self) -> list[Place]:
        return sorted(place for place, sketch in self._sketches.items() if not sketch.finished)

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def picture(self, place: Place) -> np.ndarray:
        """(rows, columns), uint8; black where the case has none."""
        picture = self._files.read_picture(place)
        if picture is not None and picture.shape != self.masks.shape[2:]:
            raise Refusal("This picture is not the size of the case's others: save it at that size.")
        return self.case.images[place] if picture is None else picture

    def sketch(self, place: Place) -> Sketch | None:
        """A mask from another program is traced, which does not change it. One that is no U gives None."""
        if place in self._sketches or not self.case.drawn[place]:
            return self._sketches.get(place)
        if place not in self._traced:
            self._traced[place] = None
            with suppress(Refusal):
                self._traced[place] = Sketch.traced(self.masks[place], self.grid)
        return self._traced[place]

    def put(self, place: Place, sketch: Sketch | None) -> None:
        """None clears the place."""
        self._undo.append(self._swap(_State(place, sketch)))
        self._redo.clear()

    def undo(self) -> Place:
        self._redo.append(self._swap(self._undo.pop()))
        return self._redo[-1].place

    def redo(self) -> Place:
        self._undo.append(self._swap(self._redo.pop()))
        return self._undo[-1].place

    def mark(self, ed_frame: int | None, es_frame: int | None) -> None:
        self.case = replace(self.case, ed_frame=ed_frame, es_frame=es_frame)
        self.save()

    def save(self) -> None:
        try:
            for place in sorted(self._unsaved):
                self._files.write_mask(place, self.masks[place], self._sketches.get(place))
                self._unsaved.remove(place)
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

    def _swap(self, state: _State) -> _State:
        place = state.place
        sketch, old_mask = self._sketches.pop(place, None), self.masks[place].copy()
        before = _State(place, sketch, old_mask if self.case.drawn[place] and not sketch else None)
        self.masks[place] = 0 if state.mask is None else state.mask
        if state.sketch:
            self._sketches[place], self.masks[place] = state.sketch, state.sketch.mask(self.grid)
        self.revisions[place[0]] += not np.array_equal(self.masks[place], old_mask)
        self.case.drawn[place] = self.masks[place].any()
        self._unsaved.add(place)
        self.save()
        return before
