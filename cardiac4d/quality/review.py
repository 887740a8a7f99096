"""The checks that every result passes through, whichever method made it."""

from dataclasses import replace

from cardiac4d.function.coverage import coverage_warnings
from cardiac4d.function.measurements import Measurements
from cardiac4d.heart import BeatingHeart
from cardiac4d.sequence import ImageSequence


def review(heart: BeatingHeart, measurements: Measurements, stack: ImageSequence | None = None) -> Measurements:
    """The measurements with their doubts among the warnings; refused where they mean nothing.

    stack: the short-axis cine that the heart was found in, if it was.
    """
    doubts = coverage_warnings(stack, heart, measurements) if stack else ()
    return replace(measurements, warnings=(*measurements.warnings, *doubts))
