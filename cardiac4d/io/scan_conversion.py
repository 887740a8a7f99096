"""The beams of a mechanically swept probe to a Cartesian volume.

A fan of beams is rocked about an axis. Every fan has the same shape, and every plane across that axis is crossed by the
fans in the same way, so two 2D interpolations, each one sparse product, do the work of one in 3D.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cardiac4d.io.reading import check_size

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
