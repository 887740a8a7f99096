"""The files that hold a whole sequence of volumes, be it MRI or echo, and the checks that both need."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.image_archive import SUFFIX, load_images
from cardiac4d.io.nifti import read_nifti
from cardiac4d.io.nrrd import read_nrrd
from cardiac4d.io.reading import SizeCheck, check_size, decoding
from cardiac4d.io.volume_files import KRETZ, METAIMAGE, NIFTI, NRRD, has_suffix, is_kretz

_THINNEST_SLICES_MM = 2.5  # a thinner step may be an echo's, whose axes stay as they are


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith((*NIFTI, *NRRD, *METAIMAGE, SUFFIX)) and not path.is_dir()


def read_volumes(path: Path, check: SizeCheck = check_size) -> ImageSequence | None:
    """A file of volumes in any format, unchecked but for its size. None for a folder or another kind of file."""
    if not path.exists():
        raise Refusal(f"{path} does not exist: check the path.")
    if has_suffix(path, (SUFFIX,)):
        with decoding("The images that Slicer handed over are damaged: run it again."):
            return load_images(path)
    if has_suffix(path, METAIMAGE):
        from cardiac4d.io.metaimage import read_metaimage  # which brings SimpleITK

        return read_metaimage(path, check)
    if has_suffix(path, KRETZ) or is_kretz(path):
        from cardiac4d.io.kretz import read_kretz  # which brings scipy

        return read_kretz(path)
    return (read_nrrd if has_suffix(path, NRRD) else read_nifti)(path, check) if is_volume_file(path) else None


def with_slices_last(sequence: ImageSequence) -> ImageSequence:
    """A stack that was reoriented, as to RAS, with its slices on the third axis again. No voxel moves in the patient.

    The slices' axis has the fewest voxels, and by far the longest step. A single slice's step can be anything.
    """
    sizes, spacing = sequence.voxels.shape[:0:-1], sequence.spacing_mm
    axis = int(np.argmin(sizes))
    in_plane = [other for other in range(3) if other != axis]
    thick = spacing[axis] > max(1.5 * spacing[in_plane].max(), _THINNEST_SLICES_MM)
    if sizes[axis] == sizes[2] or not (thick or sizes[axis] == 1):
        return sequence
    order = [(axis + 1) % 3, (axis + 2) % 3, axis]  # a cyclic order keeps the handedness
    note = f"The slices lie along the {('first', 'second')[axis]} axis of the input, which was made the third."
    return replace(
        sequence,
        voxels=sequence.voxels.transpose(0, *(3 - old for old in reversed(order))),
        index_to_lps=sequence.index_to_lps[:, [*order, 3]],
        notes=(*sequence.notes, note),
    )


def is_placed(sequence: ImageSequence) -> bool:
    matrix = sequence.index_to_lps
    return bool(np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 0.5 * sequence.spacing_mm.prod())


def with_plain_voxels(sequence: ImageSequence) -> ImageSequence:
    """Neither torch nor VTK takes a foreign byte order, and older versions of torch take no wide unsigned integers."""
    plain = sequence.voxels.dtype in (np.uint8, np.int16)
    with np.errstate(over="ignore"):
        return replace(sequence, voxels=np.require(sequence.voxels, None if plain else np.float32, ["C", "W"]))
