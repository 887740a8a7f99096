"""What the readers of every format share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cardiac4d.errors import Refusal


@contextmanager
def decoding(refusal: str) -> Iterator[None]:
    """Keep a library quiet, and turn its failure into this refusal: damaged bytes can raise nearly any error."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except PermissionError as error:
            raise Refusal("The input may not be read by this user: get permission, or use a copy.") from error
        except (Refusal, MemoryError):
            raise
        except Exception as error:
            raise Refusal(refusal) from error


def true_times(times_ms: np.ndarray) -> np.ndarray | None:
    """The times if they could be those of a heartbeat. Programs that know none write steps of 1 s or 1 ms."""
    steps = np.diff(times_ms)
    plausible = len(steps) and steps.min() > 1 and steps.max() <= 500 and steps.mean() * len(times_ms) >= 200
    return times_ms if plausible else None
