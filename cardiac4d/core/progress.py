"""Progress callbacks and step timings."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the fraction done (0 to 1) and a few words on the step that is starting.
Progress = Callable[[float, str], None]


def no_progress(fraction: float, step: str) -> None:
    """Report nothing."""


@contextmanager
def timed(timings_s: dict[str, float], step: str) -> Iterator[None]:
    """A step that is entered again adds to its time."""
    start = time.perf_counter()
    yield
    timings_s[step] = round(timings_s.get(step, 0) + time.perf_counter() - start, 4)
