"""How many threads a live frame gets.

A frame is hundreds of small steps, and torch's threads wait for each other at every one. Several are faster on idle
cores. On busy cores they take about half as long again as one, even though they sleep while they wait.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

_MOST_THREADS = 4  # a frame's steps are too small for more
_FIRST_FRAMES = 6  # these try both by turns
_TRIAL_EVERY = 200  # frames
_MEMORY = 0.9  # of the running mean that each new time leaves
_BENEFIT_OF_DOUBT = 0.75  # threads that have slept are slow on their trial frame, so only a real stall counts


class ThreadChoice:
    """Takes whichever of one thread and several has lately been faster, and now and then tries the other."""

    def __init__(self) -> None:
        self._seconds = dict.fromkeys({1, min(torch.get_num_threads(), _MOST_THREADS)}, 0.0)
        self._frames = 0

    def choose(self) -> int:
        self._frames += 1
        if self._frames <= _FIRST_FRAMES:
            return (min if self._frames % 2 else max)(self._seconds)
        ranked = sorted(self._seconds, key=self._seconds.__getitem__)
        return ranked[0] if self._frames % _TRIAL_EVERY else ranked[-1]

    def record(self, threads: int, seconds: float) -> None:
        if threads > 1:
            seconds *= _BENEFIT_OF_DOUBT
        in_use = self._frames > _FIRST_FRAMES and self._seconds[threads] == min(self._seconds.values())
        self._seconds[threads] = _MEMORY * self._seconds[threads] + (1 - _MEMORY) * seconds if in_use else seconds

    @contextmanager
    def in_use(self) -> Iterator[Callable[[], None]]:
        """Yields what to call once a whole frame is done. One that stops early says nothing about speed."""
        usual, threads = torch.get_num_threads(), self.choose()
        torch.set_num_threads(threads)
        started = time.perf_counter()
        try:
            yield lambda: self.record(threads, time.perf_counter() - started)
        finally:
            torch.set_num_threads(usual)
