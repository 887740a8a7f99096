"""The wall's three lengths, whose changes are the global strains, and its thickness by segment."""

import numpy as np

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.measurements import APEX, RINGS, Segments
from cardiac4d.core.structures import LV, MYO
from cardiac4d.geometry.mesh import integer_ranges, sections
from cardiac4d.measurements.segments import orient, segment_at, segment_means
from cardiac4d.measurements.short_axis import LEVELS, MIDDLE, Cavity, along, axes_about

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
    wall, axes = heart.meshes[MYO], axes_about(heart.long_axis)
    edges = np.stack([wall.triangles.ravel(), np.roll(wall.triangles, 1, axis=1).ravel()], dtype=np.intp)
    edges = edges.compress(edges[0] < edges[1], axis=1)
    return np.array(
        [
            _length(along(axes, points) - along(axes, cavity).mean(axis=1, keepdims=True), edges)
            for points, cavity in zip(wall.points, heart.meshes[LV].points, strict=True)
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


RAYS = 48
RAY_ANGLES = (np.arange(RAYS) + 0.5) * 2 * np.pi / RAYS  # from the first axis towards the second

_DIRECTIONS = np.stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)])
_RING_SEGMENTS = np.concatenate([[count] * count for _, count, _ in RINGS])
_RIM_LEVELS = 2
_GEOMETRIC = 0.5  # half a pixel of thickness is a twentieth of a sector's area, so its evidence counts by half
_LEAST_PARALLEL = np.cos(np.radians(45))  # where the two faces meet more steeply, one of them is the base's rim


def wall_faces(wall: BeatingMesh, cavities: list[Cavity], axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(2, 3, frames, LEVELS, RAYS): where each ray meets its inner and outer face; and (frames,) mm over the apex."""
    faces, apex_mm = np.empty((2, 3, len(cavities), LEVELS, RAYS)), np.empty(len(cavities))
    for frame, cavity in enumerate(cavities):
        x, y, z = along(axes, wall.points[frame])
        radii = _radii(*sections(np.column_stack([x, y, cavity.level(z)]), wall.triangles, LEVELS), cavity.centres)
        faces[:, :2, frame] = cavity.centres.T[..., None] + radii[:, None] * _DIRECTIONS[:, None]
        faces[:, 2, frame] = cavity.heights[:, None]
        apex_mm[frame] = z.max() - cavity.apex
    return faces, apex_mm


def wall_thickness(faces: np.ndarray) -> np.ndarray:
    """(frames, LEVELS, RAYS) millimetres, square to the wall; NaN where there is none."""
    # A ray crosses the wall obliquely. This undoes that, exactly for a cone and for concentric spheres.
    inner, outer = map(_normals, faces)
    parallel = (inner * outer).sum(axis=0)
    thickness = ((faces[1] - faces[0]) * (inner + outer)).sum(axis=0) / (1 + parallel.clip(0))
    return np.where((parallel > _LEAST_PARALLEL) & (thickness > 0), thickness, np.nan)


def midwall_lengths(faces: np.ndarray, centres: np.ndarray, reference: int) -> np.ndarray:
    """(frames, LEVELS, RAYS): the length round the mid-wall of the tissue that each ray crosses in the reference frame.

    centres: (frames, LEVELS, 2). The mid-wall halves the wall's area, so it stays on one layer of muscle. Muscle keeps
    its volume, so a sector that gains more than its ring has drawn tissue in: that much the contours show.
    """
    inner, outer = np.square(faces[:, :2] - np.moveaxis(centres, -1, 0)[..., None]).sum(1)
    radii, areas = np.sqrt((inner + outer) / 2), outer - inner
    lengths = np.hypot(radii * 2 * np.pi / RAYS, (np.roll(radii, -1, -1) - np.roll(radii, 1, -1)) / 2)
    whole = np.isfinite(areas).all(-1, keepdims=True) & (areas > 0).all(-1, keepdims=True)
    shares = np.where(whole, areas / areas.sum(-1, keepdims=True), np.nan)
    tissue = _GEOMETRIC / RAYS + (1 - _GEOMETRIC) * shares  # in each ray's sector
    stretches = lengths / tissue
    return stretches * tissue[reference]


def thickest(thickness_mm: np.ndarray) -> np.ndarray:
    """(frames, 16): each segment's greatest thickness over three neighbouring rays, as wide as a caliper's mark."""
    wide = (np.roll(thickness_mm, 1, -1) + thickness_mm + np.roll(thickness_mm, -1, -1)) / 3
    segment = segment_at(np.arange(LEVELS)[:, None], RAY_ANGLES)
    return np.stack([np.fmax.reduce(wide[:, segment == number], axis=1) for number in range(APEX)], 1)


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


def measure_wall(heart: BeatingHeart, volumes_ml: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], Segments]:
    """For each of `STRAINS`, (frames,) values in proportion to its length; and the segments."""
    fullest = int(volumes_ml[LV].argmax())
    orientation, axes = orient(heart, fullest)
    cavities = [Cavity.of(heart.meshes[LV], frame, axes) for frame in range(heart.frames)]
    faces, apex_mm = wall_faces(heart.meshes[MYO], cavities, axes)
    thickness_mm = wall_thickness(faces)
    midwall_mm = midwall_lengths(faces, np.stack([cavity.centres for cavity in cavities]), fullest)
    lengths = {
        "longitudinal": heart.long_axis_mm["endocardium"]
        if "endocardium" in heart.long_axis_mm
        else wall_lengths(heart),
        "circumferential": np.array([cavity.girths[MIDDLE].mean() for cavity in cavities]),
        "radial": np.ma.masked_invalid(thickness_mm[:, MIDDLE]).mean(axis=(1, 2)).filled(np.nan),
    }
    if heart.determined.length != "measured":
        apex_mm[:] = np.nan  # no slice crosses the wall there
    by_segment = np.column_stack([segment_means(thickness_mm, RAY_ANGLES), np.where(apex_mm > 0, apex_mm, np.nan)])
    # The same tissue counts in every frame, and none of the base's rim, where a valve cuts a slice's contour short.
    midwall_mm[:, np.isnan(midwall_mm + thickness_mm).any(0) | (np.arange(LEVELS) < _RIM_LEVELS)[:, None]] = np.nan
    more = thickest(thickness_mm), segment_means(midwall_mm, RAY_ANGLES) * RAYS / _RING_SEGMENTS
    return lengths, Segments(by_segment, orientation, axes[0], *more)


def strain_percent(lengths: np.ndarray, ed_frame: int) -> np.ndarray:
    """(frames,): negative for shortening."""
    return 100 * (lengths / lengths[ed_frame] - 1)
