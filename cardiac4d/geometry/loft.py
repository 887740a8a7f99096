"""Closed surfaces stretched over a row of rings."""

import numpy as np
from numpy.typing import ArrayLike

# (vertices, 3) points, and (triangles, 3) indices that run anticlockwise seen from outside.
Surface = tuple[np.ndarray, np.ndarray]


def loft(rings: np.ndarray, first: ArrayLike | None, last: ArrayLike) -> Surface:
    """Join (rings, around, 3) points, anticlockwise seen from the last ring, and fan each end to a point.

    With no `first` point that end is laced across instead, which suits a crescent: no fan stays inside one.
    """
    count, around, _ = rings.shape
    here = np.arange(count * around).reshape(count, around)
    beside = np.roll(here, -1, axis=1)
    faces = [
        (here[:-1], beside[:-1], beside[1:]),
        (here[:-1], beside[1:], here[1:]),
        (here[-1], beside[-1], np.full(around, here.size)),
    ]
    if first is None:
        out = np.arange(1, around // 2)
        faces += [(out, out - 1, around - out), (out[:-1], around - out[:-1], around - out[1:])]
        faces += [(out[-1:] + 1, out[-1:], around - out[-1:])]
    else:
        faces += [(beside[0], here[0], np.full(around, here.size + 1))]
    points = np.vstack([rings.reshape(-1, 3), last, *([] if first is None else [first])])
    return points, np.concatenate([np.stack(corners, -1).reshape(-1, 3) for corners in faces])
