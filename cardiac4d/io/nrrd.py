"""Slicer's volume sequences (.seq.nrrd), and other 3D and 4D NRRD files."""

from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.io.reading import decoding, true_times
from cardiac4d.sequence import ImageSequence

_MM = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "micron": 1e-3, "microns": 1e-3}
_MS = {"s": 1e3, "sec": 1e3, "ms": 1.0, "msec": 1.0, "us": 1e-3}
_TO_LPS = {
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}


def read_nrrd(path: Path) -> ImageSequence:
    """Slices and frames stay in the file's order. A 3D file is one frame."""
    with decoding("The NRRD file is damaged or cut short: copy or export it again."):
        voxels, header = nrrd.read(str(path))
        if voxels.ndim > 4 or any("color" in kind.lower() for kind in header.get("kinds", [])):
            raise Refusal("The NRRD file has several values in each voxel: give the grey magnitude images alone.")
        if "space directions" not in header:
            raise Refusal("The NRRD file does not place its voxels in space: open it in Slicer and save it again.")
        directions = header["space directions"][:, :3]
        # Time is the axis that goes nowhere in space, wherever it stands and however short it is.
        spatial = np.flatnonzero(np.nan_to_num(directions).any(1))
        if len(spatial) < 3:
            raise Refusal("The input has a single slice: give the whole stack or volume, from base to apex.")
        time_axes = [axis for axis in range(voxels.ndim) if axis not in spatial]
        voxels = voxels.transpose(*time_axes, *spatial[::-1]).reshape(-1, *np.take(voxels.shape, spatial[::-1]))
        index_to_lps = np.eye(4)
        index_to_lps[:3] = np.column_stack([*directions[spatial], header.get("space origin", np.zeros(3))[:3]])
        index_to_lps[:3] *= _lps_mm_per_unit(header)[:, None]
        times_ms = _times_ms(header, time_axes[0]) if time_axes else None
    return ImageSequence(voxels, index_to_lps, times_ms, "nrrd")


def _lps_mm_per_unit(header: dict[str, Any]) -> np.ndarray:
    units = header.get("space units", ["mm"] * 3)[:3]
    if not set(units) <= set(_MM):
        raise Refusal("The NRRD file's unit of length is not known: save it in millimetres.")
    return np.array([_MM[unit] for unit in units]) * _TO_LPS.get(header.get("space", "").lower(), 1)


def _times_ms(header: dict[str, Any], axis: int) -> np.ndarray | None:
    unit = header["units"][axis] if "units" in header else ""
    values = header.get(f"axis {axis} index values", "").split()
    numeric = header.get(f"axis {axis} index type") != "text"
    if unit not in _MS or not numeric or len(values) != header["sizes"][axis]:
        return None
    return true_times(np.array(values, float) * _MS[unit])
