"""Keeping a user's labels that lie where the results are about to go."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from cardiac4d.io.labels import LabelSource
from cardiac4d.results.layout import LABELS, PREVIOUS

GIVEN_LABELS = "given_labels.nii.gz"  # among the results: those that were followed, on the cine's grid


@contextmanager
def labels_kept(sources: Sequence[LabelSource], out: Path) -> Iterator[tuple[list[LabelSource], list[str]]]:
    """Yields the sources, with such files renamed, and a sentence on each. They go back if the block fails."""
    given = [source for _, source in sources if isinstance(source, Path) and source.is_file()]
    places = [folder / name for folder in (out, out / PREVIOUS) for name in (LABELS, GIVEN_LABELS)]
    at_risk = {path: place for path in given for place in places if place.is_file() and place.samefile(path)}
    free = (path for number in count(1) if not (path := out / f"labels_kept_{number}.nii.gz").exists())
    moved = {place: place.rename(next(free)) for place in dict.fromkeys(at_risk.values())}
    now = {path: moved[place] for path, place in at_risk.items()}
    try:
        yield (
            [(frame, now.get(source, source) if isinstance(source, Path) else source) for frame, source in sources],
            [f"The labels that you gave were in the results' way, and are now {new.name}." for new in moved.values()],
        )
    except BaseException:
        for place, new in moved.items():
            if not place.exists():
                place.parent.mkdir(exist_ok=True)
                new.rename(place)
        raise
