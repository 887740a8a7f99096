"""The template, a closed thick cup made of rings with a cap on its cavity, and its Laplacian's eigenvectors.

A cup is (3, RINGS, AROUND) positions. Its rings run from the apex along the inner sheet to the base, over the rim,
and back along the outer sheet; the cap's come last. Odd rings are turned by half a step, so that the triangles have
no handedness. The cup is round, so each eigenvector is a wave around the axis times a profile along the rings. That
makes them quick to find, and a deformation two small matrix products.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

AROUND = 48
_SHEET = 20
_RIM_ANGLES = np.radians([45, 90, 135])
_RIM_BULGE = 0.35  # of the thickness: flatter than a round end, since an edge can pull a rim out but not push it in
_CAP_RADII = np.array([0.88, 0.6, 0.3])

INNER = slice(0, _SHEET)
RIM = slice(INNER.stop, INNER.stop + len(_RIM_ANGLES))
OUTER = slice(RIM.stop, RIM.stop + _SHEET)
WALL_RINGS = OUTER.stop
RINGS = WALL_RINGS + len(_CAP_RADII)
CAP = slice(WALL_RINGS, RINGS)
BASE_RING = INNER.stop - 1

_TURNED = np.r_[np.arange(WALL_RINGS), np.full(len(_CAP_RADII), BASE_RING)] % 2
AZIMUTHS = (np.arange(AROUND) + _TURNED[:, None] / 2) * 2 * np.pi / AROUND  # (RINGS, AROUND)


def inner_sheet(length: float, base_radius: float, tip_radius: float) -> np.ndarray:
    """(3, rings, AROUND), with its base on z = 0 and its apex at z = length.

    The squared radius is quadratic in z, which spans ellipsoids and paraboloids. tip_radius: the apex's curvature's.
    """
    depth = length * np.linspace(0, 1, 100) ** 2
    radius = np.sqrt(depth * np.interp(depth, (0, length), (2 * tip_radius, base_radius**2 / length)))
    along = np.r_[0, np.hypot(np.diff(depth), np.diff(radius)).cumsum()]
    steps = (np.arange(_SHEET) + 0.5) / (_SHEET - 0.5) * along[-1]
    radius, depth = (np.interp(steps, along, values)[:, None] for values in (radius, depth))
    turn = AZIMUTHS[INNER]
    return np.stack(np.broadcast_arrays(radius * np.cos(turn), radius * np.sin(turn), length - depth))


def thicken(inner: np.ndarray, thickness: float) -> np.ndarray:
    """The cup whose wall has this thickness outside this inner sheet."""
    outwards = -sheet_normals(inner)
    edge, across = inner[:, -1:], outwards[:, -1:]
    onwards = unit(cross(_around(edge), across))
    angles = _RIM_ANGLES[:, None]
    rim = edge + thickness * ((1 - np.cos(angles)) / 2 * across + _RIM_BULGE * np.sin(angles) * onwards)
    shift = 1 if _TURNED[BASE_RING] else -1
    rim[:, ::2] = (rim[:, ::2] + np.roll(rim[:, ::2], shift, axis=2)) / 2
    centre = edge.mean(axis=2, keepdims=True)
    cap = centre + _CAP_RADII[:, None] * (edge - centre)
    return np.concatenate([inner, rim, (inner + thickness * outwards)[:, ::-1], cap], axis=1)


def cap_shares(order: int) -> np.ndarray:
    """How much of the base ring's wave of this order each of the cap's rings follows."""
    return _CAP_RADII if order else np.ones_like(_CAP_RADII)


def sheet_normals(rings: np.ndarray) -> np.ndarray:
    """Unit normals, out of the wall, of (3, rings, AROUND) consecutive rings."""
    along = np.empty_like(rings)
    along[:, 1:-1] = rings[:, 2:] - rings[:, :-2]
    along[:, 0] = 4 * rings[:, 1] - 3 * rings[:, 0] - rings[:, 2]
    along[:, -1] = 3 * rings[:, -1] - 4 * rings[:, -2] + rings[:, -3]
    return unit(cross(_around(rings), along))


def normals(cup: np.ndarray) -> np.ndarray:
    """(3, RINGS, AROUND): out of the wall and, on the cap, into the cavity."""
    return np.concatenate([sheet_normals(cup[:, :WALL_RINGS]), sheet_normals(cup[:, CAP])], axis=1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """(3, ...) vectors at length 1."""
    return vectors / np.sqrt(np.square(vectors).sum(axis=0) + 1e-30)


def wall_points(cup: np.ndarray) -> np.ndarray:
    """(vertices, 3), for `wall_triangles`."""
    rings = cup[:, :WALL_RINGS]
    return np.vstack([rings.reshape(3, -1).T, _pole(rings), _pole(rings[:, ::-1])])


def cavity_points(cup: np.ndarray) -> np.ndarray:
    """(vertices, 3), for `cavity_triangles`."""
    return np.vstack([cup[:, INNER].reshape(3, -1).T, _pole(cup), cup[:, BASE_RING].mean(axis=1)])


def base_to_apex(cup: np.ndarray) -> np.ndarray:
    """(3,): from the middle of the cavity's opening to its tip."""
    return _pole(cup) - cup[:, BASE_RING].mean(axis=1)


@cache
def wall_triangles() -> np.ndarray:
    return _closed_tube(WALL_RINGS)


@cache
def cavity_triangles() -> np.ndarray:
    return np.ascontiguousarray(_closed_tube(_SHEET)[:, ::-1])


@cache
def wall_neighbours() -> np.ndarray:
    """(2, edges): the two triangles of each of the wall's edges."""
    starts = wall_triangles()
    ends = np.roll(starts, 1, axis=1)
    edges = np.minimum(starts, ends) * starts.size + np.maximum(starts, ends)
    return np.ascontiguousarray(edges.ravel().argsort().reshape(-1, 2).T // 3)


def _closed_tube(rings: int) -> np.ndarray:
    """(triangles, 3) between consecutive rings, and from the first and the last to the two vertices after them."""
    here = np.arange(rings * AROUND).reshape(rings, AROUND)
    beside = np.roll(here, -1, axis=1)
    a, b, c, d = here[:-1], beside[:-1], here[1:], beside[1:]
    bands = np.where(_TURNED[: rings - 1, None], [[a, d, c], [a, b, d]], [[a, b, c], [b, d, c]])
    first, last = np.full(AROUND, here.size), np.full(AROUND, here.size + 1)
    fans = np.hstack([[first, beside[0], here[0]], [last, here[-1], beside[-1]]]).T
    return np.vstack([bands.transpose(2, 3, 0, 1).reshape(-1, 3), fans])


def _pole(rings: np.ndarray) -> np.ndarray:
    """The vertex of the parabola through the first two rings, which lie a half and one and a half steps from it."""
    return (9 * rings[:, 0].mean(axis=1) - rings[:, 1].mean(axis=1)) / 8


_NEXT, _PREVIOUS = np.roll(np.arange(AROUND), -1), np.roll(np.arange(AROUND), 1)


def _around(rings: np.ndarray) -> np.ndarray:
    return rings.take(_NEXT, axis=2) - rings.take(_PREVIOUS, axis=2)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """As `np.cross` along the first axis, without its overhead."""
    return np.stack([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


# The paper's mixture of the cotangent, inverse-distance and uniform Laplacians.
_COTANGENT, _DISTANCE, _UNIFORM = 0.1, 1.0, 0.1


@dataclass(frozen=True)
class CupBasis:
    """Orthonormal over the wall's vertices. Coefficients are (waves, profiles, 3).

    profiles: (waves, RINGS, profiles). waves: (RINGS, waves, AROUND). eigenvalues: (waves, profiles).
    """

    profiles: np.ndarray
    waves: np.ndarray
    eigenvalues: np.ndarray

    @property
    def orders(self) -> np.ndarray:
        """(waves,): how often each goes up and down in a turn."""
        return (np.arange(len(self.profiles)) + 1) // 2

    def displace(self, coefficients: np.ndarray) -> np.ndarray:
        """(3, RINGS, AROUND)."""
        return ((self.profiles @ coefficients).transpose(1, 2, 0) @ self.waves).transpose(1, 0, 2)

    def project(self, field: np.ndarray) -> np.ndarray:
        """The transpose of `displace`."""
        by_wave = self.waves @ field.transpose(1, 2, 0)
        return self.profiles.transpose(0, 2, 1) @ by_wave.transpose(1, 0, 2)


@cache
def eigenbasis(waves: int, profiles: int) -> CupBasis:
    """The lowest `profiles` eigenvectors of each of the first `waves` waves: 1, cos a, sin a, cos 2a and so on."""
    first, second, weights = laplacian_edges()
    ring_of = np.arange(WALL_RINGS).repeat(AROUND)
    shapes, values, around = [], [], []
    for index in range(waves):
        order, is_sine = (index + 1) // 2, index > 0 and index % 2 == 0
        wave = (np.sin if is_sine else np.cos)(order * AZIMUTHS) * np.sqrt((2 if order else 1) / AROUND)
        if not is_sine:  # which has its cosine's profiles
            a, b, flat = ring_of[first], ring_of[second], wave.ravel()
            block = np.zeros((WALL_RINGS, WALL_RINGS))
            across = -weights * flat[first] * flat[second]
            for at, terms in (((a, a), weights * flat[first] ** 2), ((b, b), weights * flat[second] ** 2)):
                np.add.at(block, at, terms)
            np.add.at(block, (np.r_[a, b], np.r_[b, a]), np.r_[across, across])
            eigenvalues, vectors = np.linalg.eigh(block)
        cap = cap_shares(order)[:, None] * vectors[BASE_RING]
        shapes.append(np.vstack([vectors, cap])[:, :profiles])
        values.append(eigenvalues[:profiles].clip(0))
        around.append(wave)
    return CupBasis(*(np.ascontiguousarray(part, np.float32) for part in (shapes, np.stack(around, axis=1), values)))


@cache
def laplacian_edges() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mixed Laplacian of a typical ventricle's rings, as two vertices and a weight for each side of a triangle."""
    points = wall_points(thicken(inner_sheet(3.0, 0.9, 0.5), 0.33))
    triangles = wall_triangles()
    triangles = triangles[(triangles < WALL_RINGS * AROUND).all(axis=1)]
    first, second, opposite = (np.roll(triangles, shift, axis=1).ravel() for shift in range(3))
    a, b = points[first] - points[opposite], points[second] - points[opposite]
    cotangents = ((a * b).sum(axis=1) / np.linalg.norm(np.cross(a, b), axis=1)).clip(0)
    lengths = np.linalg.norm(a - b, axis=1)
    return first, second, (_COTANGENT * cotangents + _DISTANCE * lengths.mean() / lengths + _UNIFORM) / 2
