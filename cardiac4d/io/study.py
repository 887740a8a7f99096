"""Whatever the user points at: a cine MRI, an echo or a radial case."""

from pathlib import Path

from cardiac4d.io.cine import as_cine, read_cine
from cardiac4d.io.echo import as_echo, could_be_echo, read_echo
from cardiac4d.io.feecho4d import is_case, read_case
from cardiac4d.io.ge_4dview import is_4dview
from cardiac4d.io.volumes import read_volumes
from cardiac4d.radial.case import RadialCase
from cardiac4d.sequence import ImageSequence


def read_study(path: Path) -> ImageSequence | RadialCase:
    """Read and check the input as the command that takes its kind would."""
    if is_case(path):
        return read_case(path)
    if is_4dview(path):
        return read_echo(path)
    if sequence := read_volumes(path):
        return as_echo(sequence) if could_be_echo(sequence) else as_cine(sequence)
    return read_cine(path)
