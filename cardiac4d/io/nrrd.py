"""Slicer's volume sequences (.seq.nrrd), and other 3D and 4D NRRD files."""

import bz2
import gzip
import io
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.reading import SizeCheck, check_size, decoding, read_at_most, true_times

_MM = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "micron": 1e-3, "microns": 1e-3} | {
    prefix + word: mm
    for prefix, mm in {"": 1e3, "centi": 10.0, "milli": 1.0, "micro": 1e-3}.items()
    for word in ("meter", "meters", "metre", "metres")
}
_MS = {"s": 1e3, "sec": 1e3, "seconds": 1e3, "ms": 1.0, "msec": 1.0, "milliseconds": 1.0, "us": 1e-3}
_TO_LPS = {
    **dict.fromkeys(("right-anterior-superior", "right-anterior-superior-time", "ras", "rast"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "left-anterior-superior-time", "las", "last"), (1, -1, 1)),
}
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_DATA_FILE = ("data file", "datafile")
_HEADER_BYTES = 2**22


def read_nrrd(path: Path, check: SizeCheck = check_size) -> ImageSequence:
    """Slices and frames stay in the file's order. A 3D file is one frame."""
    import nrrd  # Slicer imports this module, and does not bundle pynrrd

    with decoding("The NRRD file is damaged or cut short: copy or export it again."):
        with path.open("rb") as file:
            start = io.BytesIO(file.read(_HEADER_BYTES))
        header = nrrd.read_header(line.replace("µ".encode(), b"u") for line in start)  # pynrrd would drop the µ
        if named := re.search(rb"(?m)^data ?file: *(.*?)\r?$", start.getvalue()[: start.tell()]):
            header["data file"] = os.fsdecode(named[1])  # and the accents of this name
        sizes = header["sizes"].tolist()
        if len(sizes) > 4 or any("color" in kind.lower() for kind in header.get("kinds", [])):
            raise Refusal("The NRRD file has several values in each voxel: give the grey magnitude images alone.")
        if "space directions" not in header:
            header |= _space_from_spacings(header)
        directions = header["space directions"][:, :3]
        # Time is the axis that goes nowhere in space, wherever it stands and however short it is.
        spatial = np.flatnonzero(np.nan_to_num(directions).any(1))
        if len(spatial) < 3:
            raise Refusal("The input has a single slice: give the whole stack or volume, from base to apex.")
        time_axes = [axis for axis in range(len(sizes)) if axis not in spatial]
        width = _voxel_bytes(header)
        check(math.prod(sizes[axis] for axis in time_axes), *np.take(sizes, spatial), bytes_per_voxel=width)
        voxels = _read_voxels(path, header, start.tell(), math.prod(sizes) * width)
        voxels = voxels.transpose(*time_axes, *spatial[::-1]).reshape(-1, *np.take(voxels.shape, spatial[::-1]))
        index_to_lps = np.eye(4)
        index_to_lps[:3] = np.column_stack([*directions[spatial], header.get("space origin", np.zeros(3))[:3]])
        index_to_lps[:3] *= _lps_mm_per_unit(header)[:, None]
        times_ms = _times_ms(header, time_axes[0]) if time_axes else None
    return ImageSequence(voxels, index_to_lps, times_ms, "nrrd")


def _space_from_spacings(header: dict[str, Any]) -> dict[str, Any]:
    """A file with a voxel size but no orientation lies along L, P and S, as in Slicer."""
    spacings, kinds = header.get("spacings", np.zeros(0)), header.get("kinds", ["domain"] * 4)
    spatial = [axis for axis in np.flatnonzero(np.isfinite(spacings)) if kinds[axis] in ("domain", "space", "???")]
    if len(spatial) != 3:
        raise Refusal("The NRRD file does not place its voxels in space: open it in Slicer and save it again.")
    directions = np.zeros((len(spacings), 3))
    directions[spatial] = np.diag(spacings[spatial])
    return {"space directions": directions, "space units": np.take(header.get("units", [""] * 4), spatial)}


def _voxel_bytes(header: dict[str, Any]) -> int:
    import nrrd

    one = {"type": header["type"], "dimension": 1, "sizes": np.array([1]), "encoding": "raw", "endian": "little"}
    return nrrd.read_data(one, io.BytesIO(bytes(8))).itemsize


def _read_voxels(path: Path, header: dict[str, Any], header_bytes: int, size: int) -> np.ndarray:
    """Unpacked here, since pynrrd unpacks all that there is, whatever the header states, and tests no stream's end."""
    import nrrd

    detached = [path.parent / header[key] for key in _DATA_FILE if key in header]
    if detached and not (detached[0].is_file() and detached[0].resolve().is_relative_to(path.parent.resolve())):
        raise Refusal("The NRRD header's data file is not in its folder: put it there, or save both as one .nrrd.")
    attached = {key: value for key, value in header.items() if key not in _DATA_FILE}
    with (detached[0] if detached else path).open("rb") as file:
        file.seek(0 if detached else header_bytes)
        if header["encoding"] not in _UNPACKERS:
            return nrrd.read_data(attached, file)
        data = read_at_most(_UNPACKERS[header["encoding"]](file), size + 1)
    if len(data) != size:
        raise ValueError("the header's size is not the file's")
    return nrrd.read_data(attached | {"encoding": "raw"}, io.BytesIO(data))


def _lps_mm_per_unit(header: dict[str, Any]) -> np.ndarray:
    units = [unit.lower() for unit in header.get("space units", ["mm"] * 3)[:3]]
    if not set(units) <= set(_MM):
        raise Refusal("The NRRD file's unit of length is not known: save it in millimetres.")
    return np.array([_MM[unit] for unit in units]) * _TO_LPS.get(header.get("space", "").lower(), 1)


def _times_ms(header: dict[str, Any], axis: int) -> np.ndarray | None:
    unit = header["units"][axis] if "units" in header else ""
    values = header.get(f"axis {axis} index values", "").split()
    # Time can be a direction of the space.
    if len(header.get("space units", ())) == header["space directions"].shape[1] == 4:
        unit, values = header["space units"][3], header["space directions"][axis, 3] * np.arange(header["sizes"][axis])
    elif not values and "spacings" in header:
        values = header["spacings"][axis] * np.arange(header["sizes"][axis])
    numeric = header.get(f"axis {axis} index type") != "text"
    if unit not in _MS or not numeric or len(values) != header["sizes"][axis]:
        return None
    return true_times(np.array(values, float) * _MS[unit])
