"""A frame's mask edges as points in space, and the template placed and proportioned on them before any bending.

The pose comes from that frame alone and pins the vertices to its landmarks: rings are evenly spaced from apex to base,
and columns keep their direction. So vertices cannot drift over the cycle.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.radial.ghd import template

# What lies on the two sides of an edge: cavity and wall, wall and background, cavity and background.
ENDO, EPI, BASE = 0, 1, 2
_KIND = np.zeros(256, np.int8)
_KIND[[CAVITY ^ WALL, WALL, CAVITY]] = ENDO, EPI, BASE

_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Edges:
    """points: (3, points), in an order such that any first few are spread over all the edges. kinds: (points,).

    cut_off: the masks reach the image's border.
    """

    points: np.ndarray
    kinds: np.ndarray
    cut_off: bool


def find_edges(masks: np.ndarray, slices: np.ndarray, grid: RadialGrid, count: int) -> Edges:
    """`count` of the points midway between unlike pixels. masks: (len(slices), rows, columns), uint8."""
    used = masks.max(axis=0, initial=0)
    used_rows, used_columns = np.flatnonzero(used.any(axis=1)), np.flatnonzero(used.any(axis=0))
    if not len(used_rows):
        return Edges(np.empty((3, 0), np.float32), np.empty(0, np.int8), cut_off=False)
    (top, bottom), (left, right) = used_rows[[0, -1]], used_columns[[0, -1]]
    box = np.zeros((len(masks), bottom - top + 3, right - left + 3), np.uint8)
    box[:, 1:-1, 1:-1] = masks[:, top : bottom + 1, left : right + 1]

    flat, width = box.ravel(), box.shape[2]
    across, down = (np.flatnonzero(flat[:-step] != flat[step:]) for step in (1, width))
    chosen = (np.arange(count) * _GOLDEN % 1 * (len(across) + len(down))).astype(np.intp)
    pixels, is_down = np.concatenate([across, down])[chosen], chosen >= len(across)
    kinds = _KIND[flat[pixels] ^ flat[pixels + np.where(is_down, width, 1)]]
    index, row, column = np.unravel_index(pixels, box.shape)
    midway = np.stack([column + 0.5 * ~is_down + (left - 1), row + 0.5 * is_down + (top - 1)], axis=1)
    points = np.ascontiguousarray(grid.pixels_to_radial(slices[index], midway).T, np.float32)
    return Edges(points, kinds, bool(min(top, left) == 0 or bottom == grid.rows - 1 or right == grid.columns - 1))


_LEAST_POINTS = 12
_LEAST_COVER = 0.5  # outer edge for each unit of inner edge
_MOST_BEYOND = 0.4  # of the cavity's open edge, in the apex's half
_THICKNESS_POINTS = 300
_ROUNDNESS = 1e-3  # how much a round, upright ventricle is preferred where few slices leave it open


class NotAVentricle(Exception):
    """The message completes "The masks ..."."""


@dataclass(frozen=True)
class CupPose:
    """cup: as in `template`. radius_mm: the cavity's typical one."""

    cup: np.ndarray
    radius_mm: float
    thickness_mm: float


def find_pose(edges: Edges) -> CupPose:
    endo, epi, base = (edges.points[:, edges.kinds == kind].astype(float) for kind in (ENDO, EPI, BASE))
    if (
        endo.shape[1] < _LEAST_POINTS
        or epi.shape[1] < _LEAST_COVER * endo.shape[1]
        or base.shape[1] > 4 * endo.shape[1]
    ):
        raise NotAVentricle("show no wall (255) round a cavity (127)")
    if base.shape[1] < _LEAST_POINTS:
        raise NotAVentricle("show a wall that is not open at the base")
    centre = endo.mean(axis=1, keepdims=True)
    size = np.median(np.linalg.norm(endo - centre, axis=0))
    origin, axes = _base_plane((base - centre) / size)
    if np.mean(axes[2] @ (base - centre) > 0) > _MOST_BEYOND:
        raise NotAVentricle("do not agree on where the base is")
    local = axes @ ((endo - centre) / size - origin)
    inner = np.tensordot(axes.T, _inner_sheet(local), 1) + origin[..., None]
    inner = inner * size + centre[..., None]

    vertices, outwards, some = inner.reshape(3, -1), -template.sheet_normals(inner), epi[:, :_THICKNESS_POINTS]
    _, nearest = KDTree(vertices.T, balanced_tree=False, compact_nodes=False).query(some.T)
    thickness = np.median(((some - vertices[:, nearest]) * outwards.reshape(3, -1)[:, nearest]).sum(axis=0))
    if not thickness > 0:
        raise NotAVentricle("show no wall (255) round a cavity (127)")
    return CupPose(template.thicken(inner, thickness).astype(np.float32), float(size), float(thickness))


def _base_plane(base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point (3, 1) of the plane of these points, and (3, 3) rows of axes whose last points from it to the origin."""
    middle = np.median(base, axis=1, keepdims=True)
    axes = _axes(-middle[:, 0])
    x, y, z = axes @ (base - middle)
    terms, plane = np.stack([x, y, np.ones_like(x)]), np.zeros(3)
    for scale in (0.4, 0.2, 0.1):  # a gap in the wall has the same kind of edge, but lies off the plane
        plane = _least_squares(terms, z, _trust(z - plane @ terms, scale), np.array([1, 1, 0]) * _ROUNDNESS)
    return middle + plane[2] * axes[2, :, None], _axes(axes.T @ [-plane[0], -plane[1], 1])


def _axes(last: np.ndarray) -> np.ndarray:
    """Right-handed. The first is the x axis, turned the shortest way along with the nearer end of the z axis."""
    length = np.linalg.norm(last)
    if length < 0.1:
        raise NotAVentricle("do not agree on where the base is")
    last = last / length
    side = np.copysign(1, last[2])
    first = np.array([1, 0, 0]) - last[0] * (last + np.array([0, 0, side])) / (1 + abs(last[2]))
    return np.stack([first, template.cross(last, first), last])


def _inner_sheet(endo: np.ndarray) -> np.ndarray:
    """The sheet through (3, points) whose base is z = 0: elliptical sections along a line that may lean."""
    x, y, z = endo
    length = np.quantile(z, 0.99)
    if length < 0.3:
        raise NotAVentricle("do not agree on where the base is")
    height = z / length
    # x2 + y2 is linear in the sections' ovality, their centres' line and their squared radii.
    terms = np.stack(
        [x * x - y * y, 2 * x * y, x, y, x * height, y * height, 1 - height, height * (1 - height), height]
    )
    target, weights = x * x + y * y, np.ones_like(x)
    narrow, wide = np.linalg.eigvalsh(np.cov(x, y))  # the points of a single slice would fit a flat ventricle best
    ridge = _ROUNDNESS * np.repeat([4 * (wide / (narrow + 0.01 * wide)) ** 2, 0.1, 0], [2, 4, 3])
    for _ in range(2):
        fit = _least_squares(terms, target, weights, ridge)
        weights = _trust(target - fit @ terms, 0.4)
    ovality = fit[:2] * min(1, 0.7 / max(np.hypot(*fit[:2]), 1e-9))
    form = np.array([[1 - ovality[0], -ovality[1]], [-ovality[1], 1 + ovality[0]]])
    centre, lean = np.linalg.solve(form, fit[2:6].reshape(2, 2).T / 2).T
    values, vectors = np.linalg.eigh(form)
    stretch = vectors / np.sqrt(values) @ vectors.T

    offsets = endo[:2] - centre[:, None] - lean[:, None] * height
    squared_radii = (offsets * (form @ offsets)).sum(axis=0)
    profile = np.stack([(1 - height) ** 2, height * (1 - height)])
    at_base, at_tip = _least_squares(profile, squared_radii, weights, np.zeros(2))
    typical = np.median(squared_radii)
    sheet = template.inner_sheet(length, np.sqrt(max(at_base, typical / 5)), max(at_tip, typical) / length / 2)
    sheet[:2] = np.tensordot(stretch, sheet[:2], 1) + centre[:, None, None] + lean[:, None, None] * sheet[2] / length
    return sheet


def _trust(residuals: np.ndarray, scale: float) -> np.ndarray:
    return 1 / np.square(1 + np.square(residuals / scale))


def _least_squares(terms: np.ndarray, target: np.ndarray, weights: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    weighted = terms * (weights / weights.sum())
    return np.linalg.solve(weighted @ terms.T + np.diag(ridge + 1e-9), weighted @ target)
