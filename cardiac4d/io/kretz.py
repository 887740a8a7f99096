"""GE Kretz volumes, from a `.vol` file or the same bytes within a DICOM file, and their scan conversion.

A fan of beams is rocked about an axis. Every fan has the same shape, and every plane across that axis is crossed by the
fans in the same way, so two 2D interpolations, each one sparse product, do the work of one in 3D.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.reading import check_size, check_unpacked, decoding, with_found_unit

_MOST_VOXELS = 256**3


@dataclass(frozen=True)
class Sweep:
    """A sample is at x = r sin(theta), y = -d sin(phi), z = pivot + d cos(phi), where d = r cos(theta) - pivot.

    phi, theta: of the fans and of the beams in a fan, in radians, each rising or falling and within a right angle of 0.
    """

    phi: np.ndarray
    theta: np.ndarray
    radii_mm: np.ndarray
    pivot_mm: float


def scan_convert(samples: np.ndarray, sweep: Sweep) -> tuple[np.ndarray, np.ndarray]:
    """samples: (phi, theta, radius), uint8. Gives (z, y, x), black outside the sweep, and its (4, 4) index to mm.

    The voxels are cubes of the radial step, or larger where there would be too many.
    """
    ends = sweep.radii_mm[[0, -1], None]
    across, out = ends * np.sin(sweep.theta), ends * np.cos(sweep.theta) - sweep.pivot_mm
    reach = np.array([[out.min()], [out.max()]])
    spans = across, -reach * np.sin(sweep.phi), sweep.pivot_mm + reach * np.cos(sweep.phi)
    radial_mm = sweep.radii_mm[1] - sweep.radii_mm[0]
    mm = max(radial_mm, np.cbrt(np.prod([np.ptp(span) for span in spans]) / _MOST_VOXELS))
    x, y, z = (np.arange(span.min(), span.max() + mm, mm) for span in spans)
    depths = np.arange(reach.min(), reach.max() + mm / 2, mm / 2)  # finer, since it is interpolated twice
    check_size(1, len(x), len(y), len(z))
    check_size(1, len(x), len(depths) // 2, len(sweep.phi), bytes_per_voxel=16)

    along = depths[:, None] + sweep.pivot_mm
    to_fans = _bilinear(np.arctan2(x, along), sweep.theta, np.hypot(x, along), sweep.radii_mm)
    fans = (to_fans @ samples.reshape(len(samples), -1).T.astype(np.float32, order="C")).T

    below = z[:, None] - sweep.pivot_mm
    side = np.copysign(1, below)  # -1 between the probe and a pivot that lies in front of it
    to_planes = _bilinear(np.arctan2(-y * side, below * side), sweep.phi, side * np.hypot(y, below), depths)
    volume = to_planes @ fans.reshape(-1, len(x))
    volume += 0.5

    index_to_mm = np.diag([mm, mm, mm, 1])
    index_to_mm[:3, 3] = x[0], y[0], z[0]
    return volume.astype(np.uint8).reshape(len(z), len(y), len(x)), index_to_mm


def _bilinear(angles: np.ndarray, grid_angles: np.ndarray, radii: np.ndarray, grid_radii: np.ndarray) -> csr_array:
    """(points, grid_angles x grid_radii): the weights that sample a polar grid. Points outside it have none."""
    rows, columns = _indices(angles, grid_angles), _indices(radii, grid_radii)
    points = np.flatnonzero(np.isfinite(rows + columns))
    rows, columns, width = rows[points], columns[points], len(grid_radii)
    top, left = np.minimum(rows.astype(int), len(grid_angles) - 2), np.minimum(columns.astype(int), width - 2)
    down, right = rows - top, columns - left
    weights = np.stack([(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right], 1)
    corners = (top * width + left)[:, None] + [0, 1, width, width + 1]
    entries = weights.astype(np.float32).ravel(), (points.repeat(4), corners.ravel())
    return csr_array(entries, shape=(angles.size, len(grid_angles) * width))


def _indices(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    order = np.argsort(grid)
    return np.interp(values.ravel(), grid[order], order, np.nan, np.nan)


MAGIC = b"KRETZFILE 1.0   "

_SIZES = (0xC000, 3), (0xC000, 2), (0xC000, 1)  # along phi, theta and the radius
_STEP, _OFFSETS = (0xC100, 1), ((0xC200, 1), (0xC200, 2))
_PHI, _THETA = (0xC300, 1), (0xC300, 2)
_CARTESIAN_SPACING = (0x0010, 0x0022)
_VOXELS = (0xD000, 1)
_ITEM = struct.Struct("<HHI")  # group, element and length
_MOST_ITEMS = 100_000
_STEP_RANGE_MM = (0.005, 3.0)
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])

_DAMAGED = "The Kretz volume is damaged or cut short: copy or export it again."
_UNPROVEN = "GE does not publish the Kretz format: check a known length against the scanner's own measurement."


def read_kretz(path: Path) -> ImageSequence:
    check_unpacked(path.stat().st_size)
    with decoding(_DAMAGED):
        return parse_kretz(path.read_bytes())


def parse_kretz(data: bytes | bytearray) -> ImageSequence:
    """One frame, scan-converted. The file has no patient geometry: the beams run along S from the origin."""
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise Refusal("This is not a Kretz volume, or its start is damaged: export it again as an uncompressed .vol.")
    with decoding(_DAMAGED):
        listed = list(_items(memoryview(data)))
        items = dict(listed)
        shape = [int.from_bytes(items[tag], "little") for tag in _SIZES]
        if min(shape) < 2:
            raise ValueError(shape)
        check_size(1, *shape)
        count = math.prod(shape)
        if len(items.get(_VOXELS, b"")) < count:
            raise Refusal(
                "The Kretz file has no plain volume, so it is compressed, a cine or cut short: "
                "in 4DView, save one volume with wavelet compression set to None, or export the beat as videos."
            )
        if len(items[_VOXELS]) > count + 1 or sum(tag == _VOXELS for tag, _ in listed) > 1:
            raise Refusal(
                "The Kretz file holds more than one 8-bit volume: in 4DView, save each frame as a grey volume."
            )
        voxels = np.frombuffer(items[_VOXELS], np.uint8, count).reshape(shape)

        if not items.get(_PHI) and not items.get(_THETA):
            if _CARTESIAN_SPACING not in items:
                raise Refusal("The Kretz volume has neither angles nor a spacing, so no size: export it again.")
            (spacing,) = struct.unpack_from("<d", items[_CARTESIAN_SPACING])
            if not spacing > 0:
                raise ValueError(spacing)
            index_to_lps = _RAS_TO_LPS * [spacing, spacing, spacing, 1]
            return with_found_unit(ImageSequence(voxels[None], index_to_lps, kind="kretz", warnings=(_UNPROVEN,)))
        sweep = _sweep(items, shape)
    voxels, index_to_ras = scan_convert(voxels, sweep)
    return ImageSequence(voxels[None], _RAS_TO_LPS @ index_to_ras, kind="kretz", warnings=(_UNPROVEN,))


def _items(data: memoryview) -> Iterator[tuple[tuple[int, int], memoryview]]:
    at = len(MAGIC)
    for _ in range(_MOST_ITEMS):
        if data[at : at + 2] in (b"", b"\0"):  # DICOM pads a value to an even length
            return
        group, element, length = _ITEM.unpack_from(data, at)
        at += _ITEM.size + length
        if at > len(data):
            break
        yield (group, element), data[at - length : at]
    raise ValueError("the items do not end with the file")


def _sweep(items: dict[tuple[int, int], memoryview], shape: list[int]) -> Sweep:
    step_m, first, pivot = (struct.unpack_from("<d", items[tag])[0] for tag in (_STEP, *_OFFSETS))
    step_mm = step_m * 1e3
    phi, theta = (np.frombuffer(items[tag], "<f8") - np.pi / 2 for tag in (_PHI, _THETA))
    for angles, size in zip((phi, theta), shape[:2], strict=True):
        turns = np.diff(angles)
        if len(angles) != size or not (abs(angles) <= np.pi / 2).all() or not (turns * turns[0] > 0).all():
            raise ValueError("the angles are not a sweep")
    if not (_STEP_RANGE_MM[0] <= step_mm <= _STEP_RANGE_MM[1] and 0 <= first * step_mm < 500 > abs(pivot * step_mm)):
        raise ValueError("no probe is of this size")
    return Sweep(phi, theta, (first + np.arange(shape[2])) * step_mm, -pivot * step_mm)
