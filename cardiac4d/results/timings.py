"""How long each step of a run took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def timed(timings_s: dict[str, float], step: str) -> Iterator[None]:
    """A step that is entered again adds to its time."""
    start = time.perf_counter()
    yield
    timings_s[step] = round(timings_s.get(step, 0) + time.perf_counter() - start, 4)
