"""The eigenvectors of the template's mixed Laplacian.

The template is round, so each eigenvector is a wave around the axis times a profile along the rings. That makes them
quick to find, and a deformation two small matrix products.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.template import AROUND, AZIMUTHS, BASE_RING, WALL_RINGS

# The paper's mixture of the cotangent, inverse-distance and uniform Laplacians.
_COTANGENT, _DISTANCE, _UNIFORM = 0.1, 1.0, 0.1


@dataclass(frozen=True)
class Basis:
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
def eigenbasis(waves: int, profiles: int) -> Basis:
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
        cap = template.cap_shares(order)[:, None] * vectors[BASE_RING]
        shapes.append(np.vstack([vectors, cap])[:, :profiles])
        values.append(eigenvalues[:profiles].clip(0))
        around.append(wave)
    return Basis(*(np.ascontiguousarray(part, np.float32) for part in (shapes, np.stack(around, axis=1), values)))


@cache
def laplacian_edges() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mixed Laplacian of a typical ventricle's rings, as two vertices and a weight for each side of a triangle."""
    points = template.wall_points(template.thicken(template.inner_sheet(3.0, 0.9, 0.5), 0.33))
    triangles = template.wall_triangles()
    triangles = triangles[(triangles < WALL_RINGS * AROUND).all(axis=1)]
    first, second, opposite = (np.roll(triangles, shift, axis=1).ravel() for shift in range(3))
    a, b = points[first] - points[opposite], points[second] - points[opposite]
    cotangents = ((a * b).sum(axis=1) / np.linalg.norm(np.cross(a, b), axis=1)).clip(0)
    lengths = np.linalg.norm(a - b, axis=1)
    return first, second, (_COTANGENT * cotangents + _DISTANCE * lengths.mean() / lengths + _UNIFORM) / 2
