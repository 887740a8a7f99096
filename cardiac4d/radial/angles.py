"""The angles of a frame's slices: which are drawn, which give way to a correction, and the axis that they share."""

import numpy as np
from scipy import ndimage

from cardiac4d.core.radial_case import RadialGrid

TUBE = (
    "The images show a tube that is open at both ends, such as the aortic root or a vessel, and no left ventricle; "
    "give a study that has the whole ventricle in it."
)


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
        stack = frame[:-1][frame[:-1].any((1, 2))].astype(np.float32)
        if len(stack) >= 3:
            differing += stack.var(0).mean(0)
            total += stack.var((0, 1))
    # Black margins agree too, so a column must have some contrast to count.
    disagreement = (differing + 0.02 * total.max() + 1e-6) / (total + 1e-6)
    best = int(disagreement.argmin())
    return best if disagreement[best] < _CLEARLY * disagreement[middle] else middle


def share_the_axis(images: np.ndarray, column: int) -> np.ndarray:
    """(frames, slices): the correlation of each image's axis with the others' in its frame."""
    half = max(images.shape[3] // 100, 1)
    lines = images[..., max(column - half, 0) : column + half + 1].mean(-1)
    lines -= lines.mean(-1, keepdims=True)
    others = lines.sum(1, keepdims=True) - lines
    return (lines * others).sum(-1) / (np.linalg.norm(lines, axis=-1) * np.linalg.norm(others, axis=-1) + 1e-9)


def is_tube(images: np.ndarray, column: int, apex: float, length: float) -> bool:
    """Whether the supposed ventricle on (slices, rows, columns) is open at both ends. See `is_open_at_the_top`."""
    ends = (images, apex), (images[:, ::-1], images.shape[1] - apex - length)
    return all(is_open_at_the_top(stack, column, top, length) for stack, top in ends)


def is_open_at_the_top(images: np.ndarray, column: int, apex: float, length: float) -> bool:
    """Whether the blood on (slices, rows, columns) runs on past a ventricle's apex, between walls that do not close in.

    column: the axis. apex, length: of the supposed ventricle, in rows. Where the scan ends sooner, its last rows count.
    """
    if length < 16:
        return False
    reach = min(column, images.shape[2] - 1 - column, round(0.6 * length))
    halves = np.concatenate([images[:-1, :, column : column + reach], images[:-1, :, column : column - reach : -1]])
    scanned = ndimage.maximum_filter(halves, (1, 5, 5)) > 0
    smooth = np.ma.array(ndimage.uniform_filter(halves.astype(np.float32), (1, 3, 3)), mask=~scanned)
    profiles = np.ma.median(smooth, axis=0).filled(0)  # (rows, radii), of a typical side
    depths = (np.arange(len(profiles)) - apex) / length
    body = (depths > 0.2) & (depths < 0.8) & scanned[:, :, 0].any(axis=0)
    if not body.any():
        return False
    blood, wall = np.median(profiles[body, :2]), np.median(profiles[body].max(axis=1))
    is_wall = profiles > (blood + wall) / 2
    radii = np.where(is_wall.any(axis=1), is_wall.argmax(axis=1), 0)
    usual = float(np.median(radii[body]))
    last = max(depths[scanned[:, :, round(usual)].mean(axis=0) > 0.9].min(initial=1), -0.35)
    if blood > wall / 2 or usual < 3 or last > 0.5:
        return False
    far, near = (np.median(radii[(depths >= last + start) & (depths < last + start + 0.15)]) for start in (0, 0.25))
    return bool(0.6 * usual < far < 1.6 * usual and far > 0.85 * min(near, usual))
