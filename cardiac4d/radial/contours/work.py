"""An annotator's folder as a case to reconstruct, and what its result says of who made the contours."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.feecho4d import read_case
from cardiac4d.io.feecho4d.pictures import MASKS, Place, find_pictures
from cardiac4d.radial.contours.authors import Author, Mark, authors_of, masks_in_use, read_chunks, read_marks
from cardiac4d.radial.reconstruct import key_frames, named_frames
from cardiac4d.radial.scope.propose import DOUBTFUL, network_warnings
from cardiac4d.results.provenance import Provenance

_SENTENCES = {
    "drawn_frames": "Contours were drawn or corrected by hand in {}.",
    "accepted_frames": "The network's contours were accepted in {}.",
    "proposed_frames": "The network's contours were used unchecked in {}.",
    "tracked_frames": "The ventricle was tracked from those through {}.",
}


@dataclass(frozen=True)
class AnnotatedCase(RadialCase):
    """marks: of the network's masks that are in use. edited: some mask was saved by the module."""

    marks: dict[Place, Mark] = field(default_factory=dict)
    edited: bool = False


def read_work(folder: Path) -> AnnotatedCase:
    """As `read_case`, with those of the saved proposals that count, and the network's warning if any does."""
    case = read_case(folder)
    masks = np.zeros(case.images.shape, np.uint8) if case.masks is None else case.masks
    chunks = read_chunks(find_pictures(folder / MASKS), masks)
    marks = read_marks(folder, chunks, masks, case.drawn)
    used = masks_in_use(replace(case, masks=masks), authors_of(case.drawn, marks))
    masks[case.drawn & ~used] = 0
    marks = {place: mark for place, mark in marks.items() if used[place]}
    doubts = np.array([mark.doubt for mark in marks.values() if not mark.accepted])
    warnings = (*case.warnings, *(network_warnings(doubts > DOUBTFUL) if len(doubts) else ()))
    case = replace(case, masks=masks if used.any() else None, drawn=used, warnings=warnings)
    return AnnotatedCase(**vars(case), marks=marks, edited=bool(chunks or marks))


def credited(provenance: Provenance, case: RadialCase) -> Provenance:
    """With the frames that were drawn, accepted, proposed and tracked, if the case is the module's work."""
    if not (isinstance(case, AnnotatedCase) and case.edited):
        return provenance
    authors = authors_of(case.drawn, case.marks)
    flags = [(authors == author).any(axis=1) for author in (Author.DRAWN, Author.ACCEPTED, Author.PROPOSED)]
    frames = dict(zip(_SENTENCES, [*flags, ~key_frames(case)], strict=True))
    options = {
        **provenance.options,
        **{f"{author.name.lower()}_masks": int((authors == author).sum()) for author in Author if author},
        **{key: np.flatnonzero(chosen).tolist() for key, chosen in frames.items()},
    }
    edits = [_SENTENCES[key].format(named_frames(chosen)) for key, chosen in frames.items() if chosen.any()]
    by_hand = (authors > Author.PROPOSED).any()
    provenance = replace(provenance, options=options, edits=(*provenance.edits, *(edits if by_hand else ())))
    if digests := sorted({mark.weights for mark in case.marks.values()}):
        weights = {"name": "SCOPE-Net and its detector", "sha256": ", ".join(digests)}
        return replace(provenance, method="SCOPE-Net and graph-harmonic deformation", weights=weights)
    return provenance
