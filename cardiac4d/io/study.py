"""What a path holds (a cine MRI, an echo or a radial case), and reading it as that."""

from dataclasses import replace
from pathlib import Path

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.acdc import is_acdc
from cardiac4d.io.cine import as_cine, is_dicom, read_cine
from cardiac4d.io.echo import as_echo, could_be_echo, is_echo_format, read_echo
from cardiac4d.io.feecho4d import is_case, read_case
from cardiac4d.io.ge_4dview import is_4dview
from cardiac4d.io.long_axis import views_beside
from cardiac4d.io.ultrasound_dicom import holds_volume
from cardiac4d.io.volume_folder import is_split_study, read_volume_folder
from cardiac4d.io.volumes import METAIMAGE, NIFTI, SUFFIXES, has_suffix, is_kretz, read_volumes, stated_sizes


def read_study(path: Path, series: str | None = None) -> ImageSequence | RadialCase:
    """Read and check the input as the command that takes its kind would. series: as for `read_cine`."""
    if series is not None or is_acdc(path):
        return read_cine(path, series)
    if is_case(path):
        return read_case(path)
    if is_echo_format(path):
        return read_echo(path)
    if not is_dicom(path) and (sequence := read_volume_folder(path) or read_volumes(path)):
        if could_be_echo(sequence):
            return as_echo(sequence)
        cine = as_cine(sequence)
        return replace(cine, long_axis=views_beside(path, cine))
    return read_cine(path)


def is_mr_exam(path: Path) -> bool:
    """Whether `read_study` would look for DICOM MR images there."""
    return is_dicom(path) and not is_case(path) and not is_echo_format(path)


def is_echo(study: ImageSequence | RadialCase) -> bool:
    """Whether what `read_study` gave is for the echo method, rather than for the MRI one."""
    return isinstance(study, RadialCase) or (study.kind not in ("dicom", "acdc") and could_be_echo(study))


def is_droppable_file(path: Path) -> bool:
    """Whether we can load it and Slicer cannot. Only the first bytes are read, since every dropped file is asked."""
    if not path.is_file():
        return False
    if is_kretz(path) or is_4dview(path):
        return True
    if has_suffix(path, SUFFIXES):
        return has_suffix(path, NIFTI + METAIMAGE) and stated_sizes(path)[3] > 1
    return holds_volume(path)


def is_droppable_folder(path: Path) -> bool:
    return path.is_dir() and (is_4dview(path) or is_split_study(path))
