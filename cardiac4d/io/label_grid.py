"""Labels from their own grid to the cine's, through patient space."""

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence

_SLACK = 0.25  # of a voxel of the cine
_VOLUME_CHANGE = 0.03  # what sampling a finer grid may cost


def onto_cine(labels: np.ndarray, index_to_lps: np.ndarray, cine: ImageSequence) -> np.ndarray:
    """(volumes, slices, rows, columns), from a grid that may be flipped, permuted, cropped, padded or subdivided."""
    elsewhere = Refusal(
        "The labels do not lie on this cine's voxels: give this study's own, drawn and saved on its grid."
    )
    with np.errstate(invalid="ignore"):
        if not abs(np.linalg.det(index_to_lps)) > 0 or not np.isfinite(index_to_lps).all():
            raise elsewhere
    to_labels = np.linalg.solve(index_to_lps, cine.index_to_lps)[:3]
    exact, start = to_labels[::-1, 2::-1], to_labels[::-1, 3]  # between (slice, row, column) indices
    whole, shape = np.rint(exact), cine.voxels.shape[1:]
    if np.count_nonzero(whole) != 3 or not (whole.any(0).all() and whole.any(1).all()):
        raise elsewhere
    fineness = np.abs(whole).sum(1)
    off_centre = np.where(fineness == 1, np.abs(start - np.rint(start)), 0)
    if (off_centre + np.abs(exact - whole) @ shape > _SLACK * fineness).any():
        raise elsewhere

    placed = labels
    for axis, cine_axis in np.argwhere(whole):
        indices = int(np.rint(start[axis])) + int(whole[axis, cine_axis]) * np.arange(shape[cine_axis])
        placed = placed.take(indices, axis + 1, mode="clip")
        placed.swapaxes(0, axis + 1)[(indices < 0) | (indices >= labels.shape[axis + 1])] = 0
    before, after = (np.count_nonzero(each, axis=(1, 2, 3)) for each in (labels, placed))
    if (np.abs(after * fineness.prod() - before) > _VOLUME_CHANGE * before).any():
        raise elsewhere
    return np.ascontiguousarray(placed.transpose(0, *(1 + np.abs(whole).argmax(0))))
