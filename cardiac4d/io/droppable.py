"""What Slicer cannot load by itself and we can. Only the first bytes are read, since every dropped file is asked."""

from pathlib import Path

from cardiac4d.io.ge_4dview import is_4dview
from cardiac4d.io.volume_folder import is_split_study
from cardiac4d.io.volumes import METAIMAGE, NIFTI, SUFFIXES, has_suffix, is_4d, is_kretz


def is_droppable_file(path: Path) -> bool:
    if not path.is_file():
        return False
    if is_kretz(path) or is_4dview(path):
        return True
    if has_suffix(path, SUFFIXES):
        return has_suffix(path, NIFTI + METAIMAGE) and is_4d(path)

    from cardiac4d.io.ultrasound_dicom import holds_volume

    return holds_volume(path)


def is_droppable_folder(path: Path) -> bool:
    return path.is_dir() and (is_4dview(path) or is_split_study(path))
