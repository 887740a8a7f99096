"""Global longitudinal strain, as FeEcho4D defines it, and global circumferential strain."""

import numpy as np

from cardiac4d.geometry.mesh import enclosed_volume, sections
from cardiac4d.heart import BeatingHeart

PLANES = 30
TRIMMED = 5  # lengths left out at each extreme
LEVELS = 11  # short-axis sections, evenly from a quarter to three quarters of the cavity's length

# In a long-axis section, as (sideways, towards the apex): from the base's outer corner on one side, which faces
# half outwards and half away from the apex, round the apex to the same corner on the other.
_ANGLES = np.radians(np.linspace(-45, 225, 91))
_WALL_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_HALF_TURN = np.linspace(0, np.pi, 60, endpoint=False)
_WIDTH_DIRECTIONS = np.stack([np.cos(_HALF_TURN), np.sin(_HALF_TURN)])


def longitudinal_strain(heart: BeatingHeart, ed_frame: int, es_frame: int) -> float:
    """The change in `wall_length` from ED to ES, in percent: negative for shortening.

    Short-axis slices miss most of the base's descent. Muscle keeps its volume, so whatever the wall seems to gain
    there is length that it has lost.
    """
    stretch = wall_length(heart, es_frame) / wall_length(heart, ed_frame)
    if heart.from_short_axis:
        wall = heart.meshes["myo"]
        before, after = enclosed_volume(wall.points[[ed_frame, es_frame]], wall.triangles)
        stretch *= float(before / after)
    return 100 * (stretch - 1)


def wall_length(heart: BeatingHeart, frame: int) -> float:
    """Millimetres from apex to base along the outer wall: the trimmed mean over planes through the long axis.

    A section's outer wall is the line through its outermost point in each direction. That leaves out the inner wall
    and the rim at the base, be it flat or round, and bridges an open apex.
    """
    wall = heart.meshes["myo"]
    cavity = heart.meshes["lv"].points[frame]
    first, second, axis = _axes(heart)
    points = wall.points[frame] - cavity.mean(axis=0, dtype=np.float64)

    lengths = []
    for angle in np.linspace(0, np.pi, PLANES, endpoint=False):
        sideways = np.cos(angle) * first + np.sin(angle) * second
        _, segments = sections(points @ np.stack([sideways, axis, np.cross(sideways, axis)], axis=1), wall.triangles, 1)
        if not len(segments):
            return np.nan
        section = segments[:, 0]
        outer_wall = section[(section @ _WALL_DIRECTIONS).argmax(axis=0)]
        lengths.append(np.linalg.norm(np.diff(outer_wall, axis=0), axis=1).sum() / 2)
    return float(np.sort(lengths)[TRIMMED:-TRIMMED].mean())


def circumferential_strain(heart: BeatingHeart, ed_frame: int, es_frame: int) -> float:
    """The change in `circumferences` from ED to ES, in percent, averaged over the levels."""
    return 100 * float(np.mean(circumferences(heart, es_frame) / circumferences(heart, ed_frame) - 1))


def circumferences(heart: BeatingHeart, frame: int) -> np.ndarray:
    """(LEVELS,), millimetres round the cavity as a tape would measure them, so that roughness adds nothing."""
    cavity = heart.meshes["lv"]
    points = cavity.points[frame].astype(np.float64) @ _axes(heart).T
    heights = (points[:, 2] - points[:, 2].min()) / np.ptp(points[:, 2])
    points[:, 2] = (2 * heights - 0.5) * (LEVELS - 1)
    levels, segments = sections(points, cavity.triangles, LEVELS)
    reaches = [segments[levels == level, 0] @ _WIDTH_DIRECTIONS for level in range(LEVELS)]
    # Cauchy's formula: a convex outline is pi times as long as its mean width.
    return np.array([np.pi * np.ptp(reach, axis=0).mean() if len(reach) else np.nan for reach in reaches])


def _axes(heart: BeatingHeart) -> np.ndarray:
    """(3, 3): two unit vectors across the long axis, and the axis."""
    axis, first, second = np.linalg.svd(heart.long_axis[None])[2]
    return np.stack([first, second, axis * np.sign(axis @ heart.long_axis)])
