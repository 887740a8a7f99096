import numpy as np
import pytest
from scipy.spatial import KDTree


@pytest.fixture(scope="session")
def count_self_intersections():
    return _count_self_intersections


def _count_self_intersections(points, triangles):
    """How often a side of one triangle passes through another with which it shares no vertex."""
    corners = points[triangles]
    centres = corners.mean(axis=1)
    reaches = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
    near = KDTree(centres).query_ball_point(centres, 2 * reaches)
    one, other = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near)
    apart = (triangles[one, :, None] != triangles[other, None]).all(axis=(1, 2))
    one, other = np.r_[one[apart], other[apart]], np.r_[other[apart], one[apart]]

    def turn(p, q, r, s):
        return np.sign(np.round((np.cross(q - p, r - p) * (s - p)).sum(axis=1), 12))

    a, b, c = corners[other].swapaxes(0, 1)
    count = 0
    for side in range(3):
        p, q = corners[one, side], corners[one, side - 1]
        through = turn(a, b, c, p) * turn(a, b, c, q) < 0
        turns = sum(turn(*(x[through] for x in (p, q, r, s))) for r, s in ((a, b), (b, c), (c, a)))
        count += np.count_nonzero(np.abs(turns) == 3)
    return count
