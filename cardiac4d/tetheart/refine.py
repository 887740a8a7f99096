"""What is added to the paper's path: the moved meshes are pulled onto the contours, and smoothed over the cycle."""

import torch
from torch import Tensor

from cardiac4d.core.volume_curve import closes
from cardiac4d.geometry.surface import Surface
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import ENDOCARDIUM, EPICARDIUM, RV_BORDER
from cardiac4d.tetheart.pull import pull_onto_border
from cardiac4d.tetheart.reference import Reference
from cardiac4d.tetheart.snap import snap

_LARGEST_OFFSET = 0.005  # view units: under half a millimetre
# A parabola through five frames (Savitzky and Golay) keeps the depth of end-systole, which an average would not.
_SMOOTHING = {-2: -3 / 35, -1: 12 / 35, 0: 17 / 35, 1: 12 / 35, 2: -3 / 35}
_LEAST_FRAMES_TO_SMOOTH = 15


def smooth_cycle(reference: Reference, points: list[Tensor]) -> list[Tensor]:
    """New (frames, vertices, 3) points for each mesh."""
    if len(points[0]) < _LEAST_FRAMES_TO_SMOOTH:
        return points
    volumes = reference.lv_volumes(points[0])
    weights = _smoothing(len(volumes), closes(volumes.cpu().numpy())).to(volumes)
    return [torch.tensordot(weights, part, 1) for part in points]


def onto_contours(reference: Reference, points: list[Tensor], contours: list[ContourStack]) -> list[Tensor]:
    """New (frames, vertices, 3) points for the LV, the wall and the RV, one frame for each of `contours`."""
    pulled = zip(reference.cage.surfaces, _pulled(reference, points, contours), strict=True)
    snapped = [snap(structure, surface, part, contours) for structure, (surface, part) in enumerate(pulled)]
    return _to_slice_sums(reference, snapped, contours)


def _pulled(reference: Reference, points: list[Tensor], contours: list[ContourStack]) -> list[Tensor]:
    """The wall's inner face goes with the cavity, its outer face with the epicardium, and its rim between the two."""
    (lv, wall, rv), outer = reference.cage.surfaces, reference.outer
    endocardium = pull_onto_border(ENDOCARDIUM, lv, points[0], contours, carried=wall.points)
    epicardium = pull_onto_border(EPICARDIUM, wall, points[1], contours, on_border=outer > 0.5)
    lv_moves, inner_moves = endocardium.split([len(lv.points), len(wall.points)], 1)
    moves = [
        lv_moves,
        inner_moves.lerp(epicardium, outer[:, None]),
        pull_onto_border(RV_BORDER, rv, points[2], contours),
    ]
    return [before + move for before, move in zip(points, moves, strict=True)]


def _to_slice_sums(reference: Reference, points: list[Tensor], contours: list[ContourStack]) -> list[Tensor]:
    """A smooth mesh cuts the corners of a stack of slices, whose sum is the volume that the clinic means."""
    (lv, wall, rv), outer = reference.cage.surfaces, reference.outer[:, None]
    lv_volumes, epicardial_volumes, rv_volumes = torch.stack([stack.volumes for stack in contours], 1)
    lv_normals, wall_normals, rv_normals = (surface.normals() for surface in (lv, wall, rv))
    lv_offset = _offset(lv, points[0], lv_normals, lv_volumes)
    lined, outwards = points[1] - lv_offset * wall_normals * (1 - outer), wall_normals * outer
    return [
        points[0] + lv_offset * lv_normals,
        lined + _offset(wall, lined, outwards, epicardial_volumes - lv_volumes) * outwards,
        points[2] + _offset(rv, points[2], rv_normals, rv_volumes) * rv_normals,
    ]


def _offset(surface: Surface, points: Tensor, directions: Tensor, volumes: Tensor) -> Tensor:
    """(frames, 1, 1): the small step along (vertices, 3) directions that gives each frame its volume."""
    areas = torch.stack([Surface(frame, surface.triangles).vertex_areas() for frame in points])
    shortfall = volumes - (areas * points).sum((1, 2)) / 3
    return (shortfall / (areas * directions).sum((1, 2))).clamp(-_LARGEST_OFFSET, _LARGEST_OFFSET)[:, None, None]


def _smoothing(frames: int, whole_beat: bool) -> Tensor:
    """(frames, frames): each new frame's weights on the old ones."""
    identity = torch.eye(frames)
    weights = torch.stack([weight * identity.roll(shift, 1) for shift, weight in _SMOOTHING.items()]).sum(0)
    if not whole_beat:  # its two ends must not mix
        weights[[0, 1, -2, -1]] = identity[[0, 1, -2, -1]]
    return weights
