"""The angles of a frame's slices: which are drawn, which give way to a correction, and the axis that they share."""

import numpy as np

from cardiac4d.core.radial_case import RadialGrid


def distinct_slices(drawn: np.ndarray) -> np.ndarray:
    """The numbers of the (slices,) drawn ones. The last mirrors the first, so it counts only in its absence."""
    slices = np.flatnonzero(drawn)
    return slices[:-1] if drawn[0] and drawn[-1] else slices


def widest_gap_degrees(drawn: np.ndarray) -> float:
    """Between neighbours among (slices,) drawn ones: 180 where there is one, and infinite where there is none."""
    slices, steps = distinct_slices(drawn), len(drawn) - 1
    return float(np.diff(slices, append=slices[0] + steps).max() * 180 / steps) if len(slices) else np.inf


def mirrored(mask: np.ndarray, grid: RadialGrid) -> np.ndarray:
    """The (rows, columns) mask as seen after half a turn."""
    columns = (2 * grid.centre[0] - np.arange(grid.columns)).astype(int)
    return mask.take(columns, axis=1, mode="clip") * (columns < grid.columns)


_REACH_DEGREES = 25  # four corrections, evenly spread, leave nothing else
_HARMLESS_GAP_DEGREES = 60


def overruled(corrected: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of a frame's (slices,) others, those near a corrected one. None, if that would leave a side of the wall open."""
    half_turn = len(corrected) - 1
    apart = np.abs(np.arange(len(corrected))[:, None] - np.flatnonzero(corrected))
    near = others & (np.minimum(apart, half_turn - apart) * 180 <= _REACH_DEGREES * half_turn).any(axis=1)
    before, after = (widest_gap_degrees(corrected | kept) for kept in (others, others & ~near))
    return near & (after <= max(before, _HARMLESS_GAP_DEGREES))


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
