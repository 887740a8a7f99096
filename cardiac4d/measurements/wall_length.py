"""The wall's length, whose change is the global longitudinal strain as FeEcho4D defines it."""

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.geometry.mesh import integer_ranges
from cardiac4d.measurements.short_axis import along, axes_about

PLANES = 30
TRIMMED = 5  # lengths left out at each extreme

# In a long-axis section, as (sideways, towards the apex): from the base's outer corner on one side, which faces
# half outwards and half away from the apex, round the apex to the same corner on the other.
_ANGLES = np.radians(np.linspace(-45, 225, 91))
_WALL_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1, dtype=np.float32)
_TURNS = np.linspace(0, np.pi, PLANES, endpoint=False, dtype=np.float32)


def wall_lengths(heart: BeatingHeart) -> np.ndarray:
    """(frames,), millimetres from apex to base along the outer wall: the trimmed mean over planes through the axis.

    A section's outer wall is the line through its outermost point in each direction. That leaves out the inner wall
    and the rim at the base, be it flat or round, and bridges an open apex. It is NaN where a plane misses the wall.
    """
    wall, axes = heart.meshes["myo"], axes_about(heart.long_axis)
    edges = np.stack([wall.triangles.ravel(), np.roll(wall.triangles, 1, axis=1).ravel()], dtype=np.intp)
    edges = edges.compress(edges[0] < edges[1], axis=1)
    return np.array(
        [
            _length(along(axes, points) - along(axes, cavity).mean(axis=1, keepdims=True), edges)
            for points, cavity in zip(wall.points, heart.meshes["lv"].points, strict=True)
        ]
    )


def _length(points: np.ndarray, edges: np.ndarray) -> float:
    plane, crossings = _crossings(points, edges)
    counts = np.bincount(plane, minlength=PLANES)
    if not counts.all():
        return np.nan
    by_plane = np.split(crossings.take(plane.astype(np.int8).argsort(kind="stable"), axis=1), counts.cumsum()[:-1], 1)
    outer_walls = np.stack([section.take((_WALL_DIRECTIONS @ section).argmax(axis=1), axis=1) for section in by_plane])
    lengths = np.linalg.norm(np.diff(outer_walls), axis=1).sum(axis=1) / 2
    return float(np.sort(lengths)[TRIMMED:-TRIMMED].mean())


def _crossings(points: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where (2, edges) cross the planes through the z axis: each one's plane, and (2, crossings) as (sideways, z)."""
    sector = np.floor(np.arctan2(points[1], points[0]) * (PLANES / np.pi)).astype(np.int8)
    first, second = sector.take(edges)
    crossing = np.flatnonzero(first != second)
    first, turn = first[crossing], second[crossing] - first[crossing]
    turn = (turn + PLANES) % (2 * PLANES) - PLANES  # the short way round
    edge, plane = integer_ranges(first + np.minimum(turn, 0) + 1, first + np.maximum(turn, 0) + 1)
    plane %= PLANES

    x, y, z = points.take(edges.take(crossing[edge], axis=1), axis=1)
    cos, sin = np.cos(_TURNS).take(plane), np.sin(_TURNS).take(plane)
    off_plane, ends = np.abs(y * cos - x * sin), np.stack([x * cos + y * sin, z])
    share = off_plane[0] / (off_plane.sum(axis=0) + 1e-20)
    return plane, ends[:, 0] + share * (ends[:, 1] - ends[:, 0])
