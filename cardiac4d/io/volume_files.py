"""What a file's name and its first bytes say of the volumes in it."""

import gzip
import re
import struct
from contextlib import suppress
from pathlib import Path

from cardiac4d.core.errors import Refusal
from cardiac4d.io.reading import decoding

NIFTI, NRRD, METAIMAGE, KRETZ = (".nii", ".nii.gz"), (".nrrd", ".nhdr"), (".mha", ".mhd"), (".vol", ".v00")
SUFFIXES = NIFTI + NRRD + METAIMAGE + KRETZ

_HEADER_BYTES = 2**14
_NIFTI_DIMS = {348: (40, "8h"), 540: (16, "8q")}  # by the size of the header, which tells version 1 from 2


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes) and path.is_file()


def is_kretz(path: Path) -> bool:
    """By its first bytes, since other programs name their files .vol too."""
    return _start(path).startswith(b"KRETZFILE")


def is_4d(path: Path) -> bool:
    """Whether a NIfTI, NRRD or MetaImage file's header counts several volumes. A field of vectors is not that."""
    start = _start(path)
    if not has_suffix(path, NIFTI):
        sizes = re.search(rb"^(?:DimSize *=|sizes:)(.*)", start, re.MULTILINE)
        return bool(sizes and len(axes := sizes[1].split()) == 4 and b"1" not in axes)
    for order in "<>" if len(start) >= min(_NIFTI_DIMS) else "":
        if layout := _NIFTI_DIMS.get(struct.unpack_from(order + "i", start)[0]):
            axes, *dims = struct.unpack_from(order + layout[1], start, layout[0])
            return axes >= 4 and dims[3] > 1 and all(size == 1 for size in dims[4:axes])
    return False


def _start(path: Path) -> bytes:
    with suppress(Refusal), decoding("unreadable"):
        if path.is_file():
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                return file.read(_HEADER_BYTES)
    return b""
