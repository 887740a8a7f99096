"""A message's slices: checked, compared, and grouped where the scanner takes its planes in turn."""

from collections import deque
from itertools import combinations

import numpy as np

from cardiac4d.core.images import LiveSlice
from cardiac4d.live.protocol import SliceMessage

MAX_SLICES = 32  # in a frame
SIDE_RANGE = (8, 1024)  # pixels
PIXEL_RANGE_MM = (0.1, 20)
_LEAST_SINE = 0.5  # of the angle between rows and columns
_SAME_PLANE_MM = 1


def slices_of(message: SliceMessage) -> list[LiveSlice]:
    """None of them unless all are finite grey images of a likely size. Each matrix's third axis is the normal."""
    voxels, index_to_lps = message.voxels, message.index_to_lps
    if voxels.ndim != 3 or not np.isfinite(index_to_lps).all():
        return []
    if 1 in voxels.shape[1:]:  # one slice may lie across any of a volume's axes
        thin = voxels.shape.index(1)
        order = [thin, *(axis for axis in range(3) if axis != thin)]
        voxels, index_to_lps = voxels.transpose(order), index_to_lps[:, [*(2 - axis for axis in order[::-1]), 3]]
    across, down, through = index_to_lps[:3, :3].T
    pixel_mm, normal = np.linalg.norm([across, down], axis=1), np.cross(across, down)
    if not (
        len(voxels) <= MAX_SLICES
        and all(SIDE_RANGE[0] <= side <= SIDE_RANGE[1] for side in voxels.shape[1:])
        and all(PIXEL_RANGE_MM[0] <= mm <= PIXEL_RANGE_MM[1] for mm in pixel_mm)
        and np.linalg.norm(normal) > _LEAST_SINE * pixel_mm.prod()
        and np.isfinite(voxels).all()
    ):
        return []
    normal /= np.linalg.norm(normal)
    grids = np.repeat(index_to_lps[None].astype(float), len(voxels), axis=0)
    grids[:, :3, 2] = normal * max(1, abs(normal @ through))
    grids[:, :3, 3] += np.arange(len(voxels))[:, None] * through
    native = voxels.dtype.newbyteorder("=")
    return [LiveSlice(np.array(pixels, native, order="C"), grid) for pixels, grid in zip(voxels, grids, strict=True)]


def same_plane(one: LiveSlice, other: LiveSlice) -> bool:
    """Whatever their pixels' size, and however far one is shifted within the plane."""
    rows, columns = other.pixels.shape
    corners = other.index_to_lps @ np.array([[0, 0, 0, 1], [columns, 0, 0, 1], [0, rows, 0, 1]]).T
    normal, origin = one.index_to_lps[:3, 2:].T
    return bool(np.abs((corners[:3].T - origin) @ normal).max() < _SAME_PLANE_MM * np.linalg.norm(normal))


_MOST_PLANES = 5
_LONGEST_ROUND_MS = 500


class InterleavedPlanes:
    """Each plane alone gives other volumes, and the zigzag would pass for beats. So the last of each go together."""

    def __init__(self) -> None:
        self._past: deque[tuple[float, LiveSlice]] = deque(maxlen=_MOST_PLANES)  # frames of one slice, newest first

    def remember(self, time_ms: float, slices: tuple[LiveSlice, ...]) -> None:
        if len(slices) == 1:
            self._past.appendleft((time_ms, slices[0]))
        else:
            self._past.clear()

    def completed(self, time_ms: float, slices: tuple[LiveSlice, ...]) -> tuple[LiveSlice, ...]:
        """A lone slice, with those that came since its plane's last turn."""
        if len(slices) > 1:
            return slices
        round_ = [slices[0]]
        for past_ms, past in self._past:
            if time_ms - past_ms > _LONGEST_ROUND_MS:
                break
            if same_plane(past, slices[0]):
                if any(same_plane(*pair) for pair in combinations(round_, 2)):
                    break
                # In an order that does not depend on whose turn it is, since each has a view of its own.
                return tuple(sorted(round_, key=lambda live: live.index_to_lps[:3, 3].tolist()))
            round_.append(past)
        return slices
