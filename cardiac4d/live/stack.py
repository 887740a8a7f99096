"""The stack that a live heart is built from."""

from dataclasses import replace
from pathlib import Path

from cardiac4d.core.images import ImageSequence
from cardiac4d.io.cine import as_cine, read_cine
from cardiac4d.live.recording import is_recording, recorded_stack
from cardiac4d.measurements.checks.cine import check_cine


def read_stack(path: Path, series: str | None = None) -> ImageSequence:
    """A cine, its end-diastolic frame alone, or the stack in a recording."""
    if is_recording(path):
        stack = as_cine(recorded_stack(path), one_frame=True)
    else:
        stack = read_cine(path, series, one_frame=True)
    return replace(stack, warnings=tuple(dict.fromkeys((*stack.warnings, *check_cine(stack)))))
