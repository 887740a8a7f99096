"""Whether a bent template is still a solid wall."""

from functools import cache

import numpy as np

from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.template import INNER, OUTER, WALL_RINGS

_SHARPEST_FOLD = np.cos(np.radians(110))


def is_sound(cup: np.ndarray) -> bool:
    """No triangle folds back on its neighbour, and each sheet stays on its own side of the other."""
    a, b, c = np.ascontiguousarray(template.wall_points(cup).T).take(template.wall_triangles().T, axis=1).swapaxes(0, 1)
    faces = template.unit(template.cross(b - a, c - a))
    one, other = _neighbours()
    folds = (faces.take(one, axis=1) * faces.take(other, axis=1)).sum(axis=0)
    normals = template.sheet_normals(cup[:, :WALL_RINGS])
    across = cup[:, OUTER][:, ::-1] - cup[:, INNER]
    margins = [(across * outwards).sum(axis=0).min() for outwards in (-normals[:, INNER], normals[:, OUTER][:, ::-1])]
    return bool(folds.min() > _SHARPEST_FOLD and min(margins) > 0)


@cache
def _neighbours() -> np.ndarray:
    """(2, edges): the two triangles of each edge."""
    starts = template.wall_triangles()
    ends = np.roll(starts, 1, axis=1)
    edges = np.minimum(starts, ends) * starts.size + np.maximum(starts, ends)
    return np.ascontiguousarray(edges.ravel().argsort().reshape(-1, 2).T // 3)
