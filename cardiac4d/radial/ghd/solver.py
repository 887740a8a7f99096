"""The fast solver: edge points are matched to vertices, and the coefficients follow by point-to-plane least squares."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from cardiac4d.model.solver import conjugate_gradients
from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.pose import BASE, ENDO, EPI, CupPose, Edges
from cardiac4d.radial.ghd.template import AROUND, CAP, INNER, OUTER, RINGS, WALL_RINGS, CupBasis, eigenbasis

WAVES, PROFILES = 25, 18

# Each round's edge points; its reach, in cavity radii, past which a point has little say; and its stiffness.
_ROUNDS = ((600, 0.4, 20.0), (1200, 0.25, 4.0), (4000, 0.15, 1.0))
POINTS = _ROUNDS[-1][0]
_STEPS = 6  # of conjugate gradients, in a round

# Beside an edge term whose weight is 1 at the average vertex.
_LAPLACIAN = 0.02  # stretching
_NORMAL = 0.05  # bending, which is the change of the normals from one triangle to the next
_APEX = 0.003  # ripples round the small rings at the apex, where all the slices meet and seldom agree
_THICKNESS = 0.005  # one sheet moving without the other
_SLIDING = 0.004  # moving along the surface
_THINNEST = 0.25  # of the typical thickness
_STRAY = 0.11  # cavity radii from the mesh, past which an edge point counts as missed

_KINDS = np.full((RINGS, AROUND), EPI)
_KINDS[INNER], _KINDS[CAP] = ENDO, BASE


@dataclass(frozen=True)
class CupSolution:
    """cup: as in `template`. missed: the share of the edge points that it passes far from."""

    cup: np.ndarray
    missed: float


def solve(edges: Edges, pose: CupPose, pixel_mm: float, stiffness: float = 1) -> CupSolution:
    basis = eigenbasis(WAVES, PROFILES)
    coefficients = np.zeros((WAVES, PROFILES, 3), np.float32)
    cup = pose.cup
    for count, reach, firmness in _ROUNDS:
        normals = template.normals(cup)
        nearest, heights, distances = _match(cup, normals, edges.points[:, :count], edges.kinds[:count])
        trust = 1 / np.square(1 + np.square(distances / max(reach * pose.radius_mm, 3 * pixel_mm)))
        trust *= _KINDS.size / trust.sum()
        weights, pulls = (
            np.bincount(nearest, values, _KINDS.size).reshape(RINGS, AROUND).astype(np.float32)
            for values in (trust, trust * heights)
        )
        pulls += weights * _sag(cup, normals)
        _keep_apart(cup, normals, weights, pulls, _THINNEST * pose.thickness_mm)
        pulls += weights * (normals * (cup - pose.cup)).sum(axis=0)
        coefficients = _minimise(basis, coefficients, normals, weights, pulls, firmness * stiffness)
        before, cup = cup, pose.cup + basis.displace(coefficients)
    moved = (normals * (cup - before)).sum(axis=0).ravel()[nearest]
    distances += np.abs(heights - moved) - np.abs(heights)
    return CupSolution(cup, float(np.mean(distances > max(_STRAY * pose.radius_mm, 2 * pixel_mm))))


def _match(cup: np.ndarray, normals: np.ndarray, points: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each point's nearest vertex of its own kind, its height along that one's normal, and its way to the surface."""
    vertices = cup.reshape(3, -1)
    apart = 10 * np.ptp(vertices[2])  # a fourth coordinate keeps the kinds apart in one tree
    tree = KDTree(np.vstack([vertices, apart * _KINDS.ravel()]).T, 16, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(np.vstack([points, apart * kinds]).T)
    heights = ((points - vertices.take(nearest, axis=1)) * normals.reshape(3, -1).take(nearest, axis=1)).sum(axis=0)
    ring_step = np.linalg.norm(cup[:, INNER.stop - 1] - cup[:, INNER.stop - 2], axis=0).max()
    return nearest, heights, np.maximum(np.abs(heights), distances - ring_step)


def _sag(cup: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """How far a vertex must stand off a curved surface for its flat triangles to enclose the same volume."""
    return (normals * (2 * cup - np.roll(cup, 1, axis=2) - np.roll(cup, -1, axis=2))).sum(axis=0) / 8


def _keep_apart(cup: np.ndarray, normals: np.ndarray, weights: np.ndarray, pulls: np.ndarray, least: float) -> None:
    """Where the edges would leave the wall thinner than `least`, pull the outer sheet out, and spare the cavity."""
    moves = pulls / (weights + 0.1)
    outer = np.s_[OUTER.stop - 1 : OUTER.start - 1 : -1]
    thickness = ((cup[:, INNER] - cup[:, outer]) * normals[:, INNER]).sum(axis=0) + moves[INNER]
    thin = thickness + moves[outer] < least
    weights[outer][thin] += 1
    pulls[outer][thin] = (weights[outer] * (least - thickness))[thin]


def _minimise(
    basis: CupBasis, start: np.ndarray, normals: np.ndarray, weights: np.ndarray, pulls: np.ndarray, stiffness: float
) -> np.ndarray:
    """The coefficients whose displacement along the normals is nearest `pulls / weights`, all terms considered."""
    penalty, preconditioner = _penalty(stiffness)
    weighted = normals * (weights - _SLIDING)

    def curvature(coefficients: np.ndarray) -> np.ndarray:
        return basis.project(weighted * (normals * basis.displace(coefficients)).sum(axis=0)) + penalty @ coefficients

    return conjugate_gradients(curvature, preconditioner.__matmul__, basis.project(normals * pulls), start, _STEPS)


@cache
def _penalty(stiffness: float) -> tuple[np.ndarray, np.ndarray]:
    """All terms but the edges', as (waves, profiles, profiles), and a rough inverse of them with the edges'."""
    basis = eigenbasis(WAVES, PROFILES)
    identity = np.eye(PROFILES, dtype=np.float32)
    smoothness = (_LAPLACIAN * basis.eigenvalues + _NORMAL * basis.eigenvalues**2)[..., None] * identity
    parting = basis.profiles[:, OUTER][:, ::-1] - basis.profiles[:, INNER]
    from_pole = np.minimum(np.arange(WALL_RINGS), np.arange(WALL_RINGS)[::-1]) + 0.5
    # Even the slowest wave counts as the fourth, or a pointed apex would shrink its first ring to nothing.
    sharpness = np.square(np.where(basis.orders, basis.orders.clip(4), 0)[:, None] / from_pole)
    ripples = basis.profiles[:, :WALL_RINGS] * sharpness[..., None].astype(np.float32)
    shape = smoothness + _THICKNESS * _squares(parting) + _APEX * _squares(ripples)
    penalty = stiffness * shape + _SLIDING * identity
    return penalty, np.linalg.inv(penalty + identity / 3)


def _squares(rows: np.ndarray) -> np.ndarray:
    return rows.transpose(0, 2, 1) @ rows
