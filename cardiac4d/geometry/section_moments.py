"""The areas and centres of a mesh's sections on a stack's slices, with no pixels in between."""

import numpy as np

from cardiac4d.core.heart import BeatingMesh
from cardiac4d.core.images import ImageSequence
from cardiac4d.geometry.rasterise import outlines


def section_moments(mesh: BeatingMesh, frame: int, stack: ImageSequence) -> np.ndarray:
    """(slices, 3): each section's area in pixels, and that times the column and the row of its centre."""
    plane, segments = outlines(mesh, frame, stack.index_to_lps, stack.slices)
    (x0, y0), (x1, y1) = segments.transpose(1, 2, 0)
    areas = (x0 * y1 - x1 * y0) / 2  # the shoelace formula
    moments = np.zeros((stack.slices, 3))
    np.add.at(moments, plane, np.column_stack([areas, areas[:, None] * segments.sum(1) / 3]))
    return moments
