"""Whether a bent template is still a solid wall."""

import numpy as np

from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.template import INNER, OUTER, WALL_RINGS

_SHARPEST_FOLD = np.cos(np.radians(110))


def is_sound(cup: np.ndarray) -> bool:
    """No triangle folds back on its neighbour, and each sheet stays on its own side of the other."""
    a, b, c = np.ascontiguousarray(template.wall_points(cup).T).take(template.wall_triangles().T, axis=1).swapaxes(0, 1)
    faces = template.unit(template.cross(b - a, c - a))
    one, other = template.wall_neighbours()
    folds = (faces.take(one, axis=1) * faces.take(other, axis=1)).sum(axis=0)
    normals = template.sheet_normals(cup[:, :WALL_RINGS])
    across = cup[:, OUTER][:, ::-1] - cup[:, INNER]
    margins = [(across * outwards).sum(axis=0).min() for outwards in (-normals[:, INNER], normals[:, OUTER][:, ::-1])]
    return bool(folds.min() > _SHARPEST_FOLD and min(margins) > 0)
