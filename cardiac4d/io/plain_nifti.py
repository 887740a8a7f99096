"""A NIfTI file with a plain header, for a Slicer that has only its bundled packages and so no nibabel.

ITK gives the geometry, but not the voxels: it silently turns NaNs, and whatever a cut-off file lacks, into zeros.
"""

import gzip
import math
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cardiac4d.core.images import ImageSequence
from cardiac4d.io.reading import check_size, decoding, read_at_most, true_times

_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4"}  # by NIfTI's code
_PLAIN_LENGTHS = (0, 2)  # unknown, and millimetres
_MS = {8: 1e3, 16: 1.0, 24: 1e-3}
_HEADER_BYTES = 348


def read_plain_nifti(path: Path) -> ImageSequence | None:
    """As `read_nifti`, or None for a header that needs its judgement."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return None

    def field(name: str) -> float:
        return float(reader.GetMetaData(name))

    axes, units = reader.GetDimension(), int(field("xyzt_units"))
    if axes not in (3, 4) or field("dim[0]") > 4 or field("datatype") not in _TYPES or units & 7 not in _PLAIN_LENGTHS:
        return None
    index_to_lps = np.eye(4)
    index_to_lps[:3, :3] = np.reshape(reader.GetDirection(), (axes, axes))[:3, :3] * reader.GetSpacing()[:3]
    index_to_lps[:3, 3] = reader.GetOrigin()[:3]
    sform = np.array([reader.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], float)
    if field("sform_code") and not np.allclose(sform * [[-1], [-1], [1]], index_to_lps[:3], rtol=1e-4, atol=1e-4):
        return None

    shape, dtype = (*reader.GetSize(), 1)[3::-1], np.dtype(_TYPES[int(field("datatype"))])
    check_size(*shape, bytes_per_voxel=dtype.itemsize)
    start, count = int(field("vox_offset")), math.prod(shape)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with decoding("The NIfTI file is damaged or cut short: copy or export it again."), opener(path, "rb") as file:
        data = read_at_most(file, start + count * dtype.itemsize + 1)  # one more, to reach gzip's checksum
        if int.from_bytes(data[:4], "little") != _HEADER_BYTES or start < _HEADER_BYTES:
            return None
        voxels = np.frombuffer(data, dtype, count, start).reshape(shape)
    slope, intercept = field("scl_slope"), field("scl_inter")
    if slope and (slope, intercept) != (1, 0):
        voxels = voxels * np.float32(slope) + np.float32(intercept)
    times = field("toffset") + field("pixdim[4]") * np.arange(len(voxels))
    times_ms = true_times(times * _MS[units & 56]) if units & 56 in _MS else None
    return ImageSequence(voxels, index_to_lps, times_ms, "nifti")
