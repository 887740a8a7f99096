"""The wall's thickness, on rays from the cavity's centre at each level."""

import numpy as np

from cardiac4d.core.heart import BeatingMesh
from cardiac4d.geometry.mesh import integer_ranges, sections
from cardiac4d.measurements.short_axis import LEVELS, Cavity, along

RAYS = 48
RAY_ANGLES = (np.arange(RAYS) + 0.5) * 2 * np.pi / RAYS  # from the first axis towards the second

_DIRECTIONS = np.stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)])
_LEAST_PARALLEL = np.cos(np.radians(45))  # where the two faces meet more steeply, one of them is the base's rim


def wall_thickness(wall: BeatingMesh, cavities: list[Cavity], axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Millimetres: (frames, LEVELS, RAYS) square to the wall, NaN where there is none; and (frames,) over the apex."""
    faces, apex_mm = np.empty((2, 3, len(cavities), LEVELS, RAYS)), np.empty(len(cavities))
    for frame, cavity in enumerate(cavities):
        x, y, z = along(axes, wall.points[frame])
        radii = _radii(*sections(np.column_stack([x, y, cavity.level(z)]), wall.triangles, LEVELS), cavity.centres)
        faces[:, :2, frame] = cavity.centres.T[..., None] + radii[:, None] * _DIRECTIONS[:, None]
        faces[:, 2, frame] = cavity.heights[:, None]
        apex_mm[frame] = z.max() - cavity.apex

    # A ray crosses the wall obliquely. This undoes that, exactly for a cone and for concentric spheres.
    inner, outer = map(_normals, faces)
    parallel = (inner * outer).sum(axis=0)
    thickness = ((faces[1] - faces[0]) * (inner + outer)).sum(axis=0) / (1 + parallel.clip(0))
    return np.where((parallel > _LEAST_PARALLEL) & (thickness > 0), thickness, np.nan), apex_mm


def _radii(level: np.ndarray, segments: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(2, LEVELS, RAYS): where each ray first enters the wall, and where it last leaves."""
    radii = np.full((2, LEVELS * RAYS), np.nan)
    if np.isfinite(centres).all():
        x, y = np.ascontiguousarray((segments - centres[level, None]).T)
        start, end = np.ceil(np.arctan2(y, x) * (RAYS / (2 * np.pi)) - 0.5).astype(np.intp)
        turn = (end - start + RAYS // 2) % RAYS - RAYS // 2  # an outer outline runs anticlockwise, an inner clockwise
        segment, ray = integer_ranges(start + np.minimum(turn, 0), start + np.maximum(turn, 0))
        ray %= RAYS
        (x0, x1), (y0, y1), (cos, sin) = x[:, segment], y[:, segment], _DIRECTIONS[:, ray]
        radius = (x0 * y1 - x1 * y0) / ((y1 - y0) * cos - (x1 - x0) * sin)
        cell, leaving = level[segment] * RAYS + ray, turn[segment] > 0
        np.fmin.at(radii[0], cell[~leaving], radius[~leaving])
        np.fmax.at(radii[1], cell[leaving], radius[leaving])
    return radii.reshape(2, LEVELS, RAYS)


def _normals(face: np.ndarray) -> np.ndarray:
    """Unit vectors away from the cavity, on (3, frames, LEVELS, RAYS) points."""
    around = np.roll(face, -1, axis=3) - np.roll(face, 1, axis=3)
    normals = np.cross(around, np.gradient(face, axis=2), axis=0)
    return normals / np.linalg.norm(normals, axis=0)
