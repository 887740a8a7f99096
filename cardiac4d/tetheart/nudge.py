"""Nudging moved meshes onto the contours of a few slices, quickly enough for a live frame.

The vertices that lie in a slice say how far each border is off. That is blurred along the border, and fades with the
distance from the slice.
"""

import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.tetheart.networks.encoder import BORDERS, ENDOCARDIUM, EPICARDIUM, REACH, RV_BORDER
from cardiac4d.tetheart.networks.motion import Observation, sample_planes
from cardiac4d.tetheart.reference import Reference
from cardiac4d.tetheart.view import nearest_planes

_PROBE_STEP = 4  # one vertex in so many is looked at
_UNMOVED = 0.1  # the weight, in probes, of the belief that nothing is off
# In view units.
_IN_SLICE = 0.03
_LARGEST_GAP = 0.07
_BLUR = 0.08
_FADE = 0.25


def nudge(
    reference: Reference, points: list[Tensor], nodes: Tensor, observation: Observation, frame: int = 0
) -> list[Tensor]:
    """New (vertices, 3) points for the LV, the wall and the RV. nodes: (nodes, 3), the cage that has moved them."""
    lv, wall, rv = (part[::_PROBE_STEP] for part in points)
    probes = {ENDOCARDIUM: lv, EPICARDIUM: wall[reference.outer[::_PROBE_STEP] > 0.9], RV_BORDER: rv}
    contours = observation.contours[frame, None].unflatten(1, (3, BORDERS))
    slices, places = nearest_planes(observation.planes, nodes, 1)
    fields = [
        _field(contours[:, :, b], observation.planes, probes[b], slices, places[:, 0, :2]) for b in range(BORDERS)
    ]
    fading = (-(places[:, :, 2:] / _FADE).square() / 2).exp()
    lv_moves, wall_moves, rv_moves = reference.cage.spread(fading * torch.stack(fields, 1))
    wall_move = wall_moves[ENDOCARDIUM].lerp(wall_moves[EPICARDIUM], reference.outer[:, None])
    return [points[0] + lv_moves[ENDOCARDIUM], points[1] + wall_move, points[2] + rv_moves[RV_BORDER]]


def _field(contour: Tensor, planes: Tensor, probes: Tensor, node_slices: Tensor, node_places: Tensor) -> Tensor:
    """(nodes, 3) moves, from one border's (1, 3, slices, size, size) distances and gradients and its (probes, 3)."""
    slices, places = nearest_planes(planes, probes, 1)
    in_slice = places[:, 0, 2].abs() < _IN_SLICE
    slices, places = slices[in_slice], places[in_slice]
    distances, gradients = sample_planes(contour, slices[:, None], places[:, None])[:, 0, 0].split([1, 2], 1)
    gaps = -REACH * distances * (gradients[:, None] @ planes[slices[:, 0], 1:])[:, 0]
    heeded = REACH * distances.abs() < _LARGEST_GAP
    # A Gaussian is about (1 - d² / 8) to the fourth, and one product gives that base for every pair.
    ours, theirs = node_places / _BLUR, places[:, 0, :2] / _BLUR
    weights = torch.addmm(1 - ours.square().sum(1, keepdim=True) / 8, ours, theirs.T / 4)
    weights.sub_(theirs.square().sum(1) / 8).clamp_(min=0).square_().square_()
    if len(planes) > 1:
        weights *= node_slices == slices.T
    totals = weights @ (functional.pad(gaps, (0, 1), value=1) * heeded)
    return totals[:, :3] / (totals[:, 3:] + _UNMOVED)
