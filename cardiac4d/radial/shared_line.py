"""Every slice of a frame holds the same line of tissue: the axis that they turn about."""

import numpy as np

_FRAMES = 4  # that are looked at
_CLEARLY = 0.4  # the most that another column's disagreement may be, over the middle one's


def axis_column(images: np.ndarray) -> int:
    """Of (frames, slices, rows, columns) images, black where missing: the middle one, unless another clearly is."""
    middle = images.shape[3] // 2
    differing, total = np.zeros((2, images.shape[3]))
    for frame in images[:: -(-len(images) // _FRAMES), :, ::2]:
        # Without the last, which mirrors the first, a symmetric heart has no other column on which they agree.
        pictures = frame[:-1][frame[:-1].any((1, 2))].astype(np.float32)
        if len(pictures) >= 3:
            differing += pictures.var(0).mean(0)
            total += pictures.var((0, 1))
    # Black margins agree too, so a column must have some contrast to count.
    disagreement = (differing + 0.02 * total.max() + 1e-6) / (total + 1e-6)
    best = int(disagreement.argmin())
    return best if disagreement[best] < _CLEARLY * disagreement[middle] else middle


def share_the_axis(images: np.ndarray, column: int) -> np.ndarray:
    """(frames, slices): the correlation of each picture's axis with the others' in its frame."""
    half = max(images.shape[3] // 100, 1)
    lines = images[..., max(column - half, 0) : column + half + 1].mean(-1)
    lines -= lines.mean(-1, keepdims=True)
    others = lines.sum(1, keepdims=True) - lines
    return (lines * others).sum(-1) / (np.linalg.norm(lines, axis=-1) * np.linalg.norm(others, axis=-1) + 1e-9)
