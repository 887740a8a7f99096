"""A shot's slices, checked and compared."""

import numpy as np

from cardiac4d.live.shot import Shot
from cardiac4d.tetheart.live_slices import LiveSlice

MAX_SLICES = 32  # in a frame
SIDE_RANGE = (8, 1024)  # pixels
PIXEL_RANGE_MM = (0.1, 20)
_LEAST_SINE = 0.5  # of the angle between rows and columns
_SAME_PLANE_MM = 1


def slices_of(shot: Shot) -> list[LiveSlice]:
    """None of them unless all are finite grey pictures of a likely size. Each matrix's third axis is the normal."""
    voxels, index_to_lps = shot.voxels, shot.index_to_lps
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
