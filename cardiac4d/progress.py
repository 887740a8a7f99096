"""How long work tells its caller where it is."""

from collections.abc import Callable

# Called with the fraction done (0 to 1) and a few words on the step that is starting.
Progress = Callable[[float, str], None]


def no_progress(fraction: float, step: str) -> None:
    """Report nothing."""
