"""The files that hold a whole sequence of volumes, be it MRI or echo, and the checks that both need."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.image_archive import SUFFIX, load_images
from cardiac4d.io.nifti import read_nifti
from cardiac4d.io.nrrd import read_nrrd
from cardiac4d.io.reading import SizeCheck, check_size, decoding
from cardiac4d.io.volume_files import KRETZ, METAIMAGE, NIFTI, NRRD, has_suffix, is_kretz


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith((*NIFTI, *NRRD, SUFFIX)) and not path.is_dir()


def read_volumes(path: Path, check: SizeCheck = check_size) -> ImageSequence | None:
    """A NIfTI, NRRD or handed-over file, unchecked but for its size. None for a folder or another kind of file."""
    if not path.exists():
        raise Refusal(f"{path} does not exist: check the path.")
    if not is_volume_file(path):
        return None
    if path.name.lower().endswith(SUFFIX):
        with decoding("The images that Slicer handed over are damaged: run it again."):
            return load_images(path)
    return (read_nrrd if path.suffix.lower() in NRRD else read_nifti)(path, check)


def read_volume_file(path: Path) -> ImageSequence | None:
    """As `read_volumes`, with the formats that only an echo comes in too."""
    if has_suffix(path, METAIMAGE):
        from cardiac4d.io.metaimage import read_metaimage

        return read_metaimage(path)
    if has_suffix(path, KRETZ) or is_kretz(path):
        from cardiac4d.io.kretz import read_kretz

        return read_kretz(path)
    if has_suffix(path, NIFTI) and not find_spec("nibabel"):
        from cardiac4d.io.plain_nifti import read_plain_nifti

        if sequence := read_plain_nifti(path):
            return sequence
    return read_volumes(path)


def is_placed(sequence: ImageSequence) -> bool:
    matrix = sequence.index_to_lps
    return bool(np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 0.5 * sequence.spacing_mm.prod())


def with_plain_voxels(sequence: ImageSequence) -> ImageSequence:
    """Neither torch nor VTK takes a foreign byte order, and older versions of torch take no wide unsigned integers."""
    plain = sequence.voxels.dtype in (np.uint8, np.int16)
    with np.errstate(over="ignore"):
        return replace(sequence, voxels=np.require(sequence.voxels, None if plain else np.float32, ["C", "W"]))
