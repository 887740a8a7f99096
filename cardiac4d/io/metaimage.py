"""3D and 4D MetaImage (.mha, .mhd). Not through ITK, which silently misreads a damaged compressed file."""

import math
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.reading import check_size, check_unpacked, decoding, true_times, with_found_unit

_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_SYNONYMS = {
    "Position": "Offset",
    "Origin": "Offset",
    "Orientation": "TransformMatrix",
    "Rotation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}
_MM = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
_LONGEST_HEADER = 2**20  # bytes
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def read_metaimage(path: Path) -> ImageSequence:
    """A 3D file is one frame; a fourth axis is time."""
    with decoding("The MetaImage file is damaged or cut short: copy or export it again."), path.open("rb") as file:
        header = _read_header(file)
        sizes = [int(size) for size in header["DimSize"].split()]
        axes = len(sizes)
        _check_kind(header, axes)
        if min(sizes) < 1 or axes != int(header["NDims"]):
            raise ValueError(sizes)
        shape = [*sizes, 1][3::-1]
        dtype = np.dtype((">" if _is_set(header, "BinaryDataByteOrderMSB") else "<") + _TYPES[header["ElementType"]])
        check_size(*shape, bytes_per_voxel=dtype.itemsize)

        def numbers(key: str, default: np.ndarray) -> np.ndarray:
            return np.array(header[key].split(), float).reshape(default.shape) if key in header else default

        spacing = numbers("ElementSpacing", numbers("ElementSize", np.ones(axes)))
        origin = numbers("Offset", np.zeros(axes))
        index_to_lps = np.eye(4)
        index_to_lps[:3] = np.column_stack(
            [numbers("TransformMatrix", np.eye(axes))[:3, :3].T * spacing[:3], origin[:3]]
        )
        index_to_lps[:3] *= _MM.get(header.get("DistanceUnits", ""), 1)
        with file if header["ElementDataFile"].upper() == "LOCAL" else _data_file(path, header).open("rb") as data:
            voxels = _unpack(data, header, math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)

    times_ms = None
    if axes == 4:
        # The format has no unit of time, but no step could be a heartbeat's both in seconds and in milliseconds.
        times = origin[3] + spacing[3] * np.arange(len(voxels))
        times_ms = true_times(times if spacing[3] > 1 else times * 1e3)
    sequence = ImageSequence(voxels, index_to_lps, times_ms, "metaimage")
    return sequence if header.get("DistanceUnits") in _MM else with_found_unit(sequence)


def _read_header(file: BinaryIO) -> dict[str, str]:
    """Leaves the file at the end of the header, whose last key is always ElementDataFile."""
    header: dict[str, str] = {}
    while "ElementDataFile" not in header:
        line = file.readline(_LONGEST_HEADER)
        if not line or file.tell() > _LONGEST_HEADER:
            raise ValueError("the header has no end")
        key, _, value = (part.strip() for part in line.decode("utf-8-sig", "surrogateescape").partition("="))
        header[_SYNONYMS.get(key, key)] = value
    return header


def _check_kind(header: dict[str, str], axes: int) -> None:
    if axes > 4 or int(header.get("ElementNumberOfChannels", 1)) > 1:
        raise Refusal("The MetaImage file has several values in each voxel: give the grey images alone.")
    if axes < 3 or (axes == 3 and any(key.startswith("Seq_Frame") for key in header)):
        raise Refusal("The MetaImage file holds 2D pictures: give a 3D echo of the whole ventricle.")
    if "ElementSpacing" not in header and "ElementSize" not in header:
        raise Refusal("The MetaImage file does not give the size of its voxels: add ElementSpacing to its header.")


def _is_set(header: dict[str, str], key: str) -> bool:
    return header.get(key, "").lower().startswith(("t", "1"))


def _data_file(path: Path, header: dict[str, str]) -> Path:
    name = header["ElementDataFile"]
    if name.startswith("LIST") or "%" in name:
        raise Refusal("The MetaImage header spreads its voxels over many files: save it again as one .mha file.")
    if not (path.parent / name).is_file():
        raise Refusal("The .raw or .zraw file that the MetaImage header names is missing: put it beside the header.")
    return path.parent / name


def _unpack(file: BinaryIO, header: dict[str, str], size: int) -> np.ndarray:
    """The bytes of the voxels, which must be all that is left of the file."""
    start, end = file.tell(), file.seek(0, 2)
    check_unpacked(end)
    skip = int(header.get("HeaderSize", 0))
    file.seek(end - size if skip == -1 else skip or start)
    if _is_set(header, "CompressedData"):
        stream = zlib.decompressobj(_ZLIB_OR_GZIP)
        data = np.frombuffer(stream.decompress(file.read(), size + 1), np.uint8)
        if not stream.eof:
            raise ValueError("the checksum was not reached")
    else:
        data = np.fromfile(file, np.uint8, min(size + 1, end))
    if len(data) != size:
        raise ValueError("the header's size is not the file's")
    return data
