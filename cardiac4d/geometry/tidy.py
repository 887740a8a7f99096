"""Tidying a surface fresh from marching tetrahedra."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cardiac4d.geometry.surface import Surface

_LEAST_PART = 0.1  # of the largest part's vertices
_TAUBIN_STEPS = (0.6, -0.63) * 4  # each second step undoes the shrinking of the first


def tidy(surface: Surface) -> Surface:
    """Drop the islands, and even out the slivers without shrinking what is left."""
    points, triangles, neighbour_mean = surface.points, surface.triangles.cpu().numpy(), surface.neighbour_mean()
    for step in _TAUBIN_STEPS:
        points = points.lerp(neighbour_mean(points), step)
    ends = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    edges = sparse.csr_array((np.ones(triangles.size, np.float32), ends), shape=(len(points),) * 2)
    _, parts = connected_components(edges, directed=False)
    sizes = np.bincount(parts)
    kept = sizes[parts] >= _LEAST_PART * sizes.max()
    triangles = (kept.cumsum() - 1)[triangles[kept[triangles[:, 0]]]]
    return Surface(points[torch.from_numpy(kept)], torch.from_numpy(triangles).to(surface.triangles))
