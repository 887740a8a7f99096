"""Files of volumes, be they MRI or echo: their formats, the sizes in their headers, and the order of their axes."""

import gzip
import re
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.image_archive import SUFFIX, load_images
from cardiac4d.io.nifti import read_nifti
from cardiac4d.io.nrrd import read_nrrd
from cardiac4d.io.reading import SizeCheck, check_size, decoding

NIFTI, NRRD, METAIMAGE, KRETZ = (".nii", ".nii.gz"), (".nrrd", ".nhdr"), (".mha", ".mhd"), (".vol", ".v00")
SUFFIXES = NIFTI + NRRD + METAIMAGE + KRETZ

_MOST_FRAMES = 100  # of a beat
_HEADER_BYTES = 2**14
_NIFTI_DIMS = {348: (40, "8h"), 540: (16, "8q")}  # by the size of the header, which tells version 1 from 2


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes) and path.is_file()


def is_kretz(path: Path) -> bool:
    """By its first bytes, since other programs name their files .vol too."""
    return _start(path).startswith(b"KRETZFILE")


def stated_sizes(path: Path) -> tuple[int, ...]:
    """The header's sizes along four axes. All are 1 for a field of vectors, or a file that cannot be read."""
    start, sizes = _start(path), []
    if has_suffix(path, NIFTI):
        for order in "<>" if len(start) >= min(_NIFTI_DIMS) else "":
            if layout := _NIFTI_DIMS.get(struct.unpack_from(order + "i", start)[0]):
                axes, *dims = struct.unpack_from(order + layout[1], start, layout[0])
                sizes = dims[:axes]
    elif line := re.search(rb"^(?:DimSize *=|sizes:)([\d \t]*)", start, re.MULTILINE):
        sizes = list(map(int, line[1].split()))
    return (*sizes, 1, 1, 1, 1)[:4] if set(sizes[4:]) <= {1} else (1, 1, 1, 1)


def is_slow_series(path: Path) -> bool:
    """A NIfTI of diffusion, function or perfusion, whose volumes are too far apart to be the frames of a beat."""
    import SimpleITK as sitk

    if not has_suffix(path, NIFTI):
        return False
    if path.with_name(path.name[: path.name.lower().rindex(".nii")] + ".bval").exists():
        return True
    header = sitk.ImageFileReader()
    header.SetFileName(str(path))
    with suppress(RuntimeError, IndexError):
        header.ReadImageInformation()
        step_s, frames = header.GetSpacing()[3], header.GetSize()[3]
        # Programs that know no times write 1, and milliseconds with no unit pass for 10 s or more.
        return frames > _MOST_FRAMES if step_s == 1 else 0.5 < step_s < 10
    return False


def _start(path: Path) -> bytes:
    with suppress(Refusal), decoding("unreadable"):
        if path.is_file():
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                return file.read(_HEADER_BYTES)
    return b""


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
    note = f"The slices lie along the {('first', 'second')[axis]} axis of the input, which was made the third."
    return replace(with_axes_rolled(sequence, 2 - axis), slice_axis=axis, notes=(*sequence.notes, note))


def with_axes_rolled(sequence: ImageSequence, steps: int) -> ImageSequence:
    """Each axis of space comes that much later. A cyclic order keeps the handedness."""
    order = np.roll(range(3), steps)
    voxels = sequence.voxels.transpose(0, *(3 - order[::-1]))
    return replace(sequence, voxels=voxels, index_to_lps=sequence.index_to_lps[:, [*order, 3]])


def is_placed(sequence: ImageSequence) -> bool:
    matrix = sequence.index_to_lps
    return bool(np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 0.5 * sequence.spacing_mm.prod())


def with_plain_voxels(sequence: ImageSequence) -> ImageSequence:
    """Neither torch nor VTK takes a foreign byte order, and older versions of torch take no wide unsigned integers."""
    plain = sequence.voxels.dtype in (np.uint8, np.int16)
    with np.errstate(over="ignore"):
        return replace(sequence, voxels=np.require(sequence.voxels, None if plain else np.float32, ["C", "W"]))
