"""What the readers of every format share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cardiac4d.core.errors import Refusal


@contextmanager
def decoding(refusal: str) -> Iterator[None]:
    """Keep a library quiet, and turn its failure into this refusal: damaged bytes can raise nearly any error."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except PermissionError as error:
            raise Refusal("The input may not be read by this user: get permission, or use a copy.") from error
        except MemoryError as error:
            raise Refusal(
                "The input is too large for the memory that is free: close other programs, or crop it."
            ) from error
        except Refusal:
            raise
        except Exception as error:
            raise Refusal(refusal) from error


def read_at_most(stream: Any, size: int, start: bytes = b"") -> bytes:
    """start: what was read of it already. One read would first allocate the size, which a header may only claim."""
    data = io.BytesIO()
    data.write(start)
    while data.tell() < size and (piece := stream.read(min(size - data.tell(), 2**20))):
        data.write(piece)
    return data.getvalue()


def true_times(times_ms: np.ndarray) -> np.ndarray | None:
    """The times if they could be those of a heartbeat. Programs that know none write steps of 1 s or 1 ms."""
    steps = np.diff(times_ms)
    if not (len(steps) and steps.min() > 1 and steps.max() <= 500):
        return None
    # Converters also write the scanner's repetition time as the step. A few frames may be only part of a beat.
    few_frames = len(times_ms) < 12 and steps.min() >= 10
    return times_ms if few_frames or steps.mean() * len(times_ms) >= 200 else None


def true_height_cm(height: float) -> float | None:
    """A height that a person could have. DICOM asks for metres, but centimetres are often typed in."""
    height_cm = round(height * 100 if height < 3 else height, 1)
    return height_cm if 30 <= height_cm <= 250 else None


def true_weight_kg(weight: float) -> float | None:
    """A weight that a person could have. Scanners demand one, so 0, 1 or 999 stands for unknown."""
    return weight if 1 < weight <= 400 else None
