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
    """Whether a NIfTI, NRRD or MetaImage file's header counts several volumes."""
    return stated_sizes(path)[3] > 1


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


def _start(path: Path) -> bytes:
    with suppress(Refusal), decoding("unreadable"):
        if path.is_file():
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                return file.read(_HEADER_BYTES)
    return b""
