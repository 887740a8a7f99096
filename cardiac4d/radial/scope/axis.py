"""The left ventricle's axis in a volume: the detector searches many planes, and SCOPE-Net centres its finds."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import RadialGrid
from cardiac4d.radial.scope.config import BOX_MARGIN
from cardiac4d.radial.scope.consensus import overlap
from cardiac4d.radial.scope.network import SIZE
from cardiac4d.radial.scope.networks import EchoNetworks
from cardiac4d.radial.scope.windows import CONTEXT, bounds, grown, paste
from cardiac4d.radial.slicing import sample_planes

_DIRECTIONS, _OFFSETS = 72, np.linspace(-0.32, 0.32, 9)  # of the planes searched; in sides of the volume
_CANDIDATES, _ROUNDS, _SLICES = 10, 4, 8
_FIELD = 2.0  # the side of a candidate's slices, in its lengths
_CONVINCING = 0.6
_VIEW = torch.tensor([0.0, 0, SIZE, SIZE])


@dataclass(frozen=True)
class _Axis:
    """apex, base: LPS. likeness: to a left ventricle's, from 0 to 1."""

    apex: np.ndarray
    base: np.ndarray
    likeness: float


@torch.inference_mode()
def find_axis(
    sequence: ImageSequence, networks: EchoNetworks | None = None, progress: Progress = no_progress
) -> tuple[np.ndarray, np.ndarray]:
    """The outer apex and the middle of the base in LPS, in the first frame; or a Refusal."""
    networks = networks or EchoNetworks.load()
    voxels = sequence.voxels[:1].astype(np.float32)
    volume = replace(sequence, voxels=((voxels - voxels.min()) * (255 / (np.ptp(voxels) or 1))).astype(np.uint8))
    axes = _search(volume, networks, progress)
    for done in range(_ROUNDS):
        progress(0.7 + 0.3 * done / _ROUNDS, "Looking for the left ventricle")
        axes = [centred for axis in axes if (centred := _centre(volume, networks, axis))]
    if not axes or (best := max(axes, key=lambda axis: axis.likeness)).likeness < _CONVINCING:
        raise Refusal("No left ventricle stands out in this volume: give its axis to `slice` with --apex and --base.")
    return best.apex, best.base


def _search(volume: ImageSequence, networks: EchoNetworks, progress: Progress) -> list[_Axis]:
    """The likeliest finds, no two alike."""
    size = np.array(volume.voxels.shape[:0:-1])
    middle = (volume.index_to_lps @ [*(size - 1) / 2, 1])[:3]
    side = float(np.median(size * volume.spacing_mm))
    finds = []
    for done, down in enumerate(_over_the_sphere(_DIRECTIONS)):
        progress(0.7 * done / _DIRECTIONS, "Looking for the left ventricle")
        normal = _grid(middle, down, side).to_lps[:3, 1]
        grids = [_grid(middle + offset * side * normal, down, 1.1 * side) for offset in _OFFSETS]
        pictures = np.stack([sample_planes(volume, grid, slices=[0])[0, 0] for grid in grids])
        chances, boxes = networks.detect(torch.from_numpy(pictures), _VIEW.expand(len(grids), 4))
        for grid, chance, box in zip(grids, chances.tolist(), grown(boxes, 1 / (1 + 2 * BOX_MARGIN)), strict=True):
            left, top, right, bottom = box.numpy() - 0.5
            apex, base = grid.pixels_to_lps(0, [((left + right) / 2, top), ((left + right) / 2, bottom)])
            finds.append(_Axis(apex, base, chance))
    distinct: list[_Axis] = []
    for find in sorted(finds, key=lambda find: -find.likeness):
        reach = 0.25 * np.linalg.norm(find.base - find.apex)
        if all(np.linalg.norm([find.apex - other.apex, find.base - other.base]) > reach for other in distinct):
            distinct.append(find)
        if len(distinct) == _CANDIDATES:
            break
    return distinct


def _centre(volume: ImageSequence, networks: EchoNetworks, axis: _Axis) -> _Axis | None:
    """The line through the middles of the outlines on slices about this axis, with the likeness of those slices."""
    length = float(np.linalg.norm(axis.base - axis.apex))
    grid = _grid((axis.apex + axis.base) / 2, (axis.base - axis.apex) / length, _FIELD * length)
    pictures = torch.from_numpy(sample_planes(volume, grid, slices=range(_SLICES))[0])
    chances, boxes = networks.detect(pictures, _VIEW.expand(_SLICES, 4))
    layers = networks.outline(pictures, boxes, torch.zeros(_SLICES, dtype=torch.bool), None, "thin", 1, (False,))
    layers = paste(layers, grown(boxes, CONTEXT), _VIEW, (SIZE, SIZE))
    inside, extents = (layers[:, 1] > 0.5).numpy(), bounds(layers[:, 1] > 0.5, _VIEW)
    if extents.isnan().any():
        return None
    top, bottom = extents[:, 1::2].quantile(0.5, 0).numpy() - 0.5
    # On each slice, the middle line's distance from the axis at either end; then the two points that explain them all.
    lines = [np.polyfit(rows, columns - grid.centre[0], 1) for rows, columns in map(np.nonzero, inside)]
    offsets = np.array([np.polyval(line, (top, bottom)) for line in lines])
    weights, angles = chances.numpy()[:, None] + 0.05, grid.angles[:_SLICES]
    across = np.linalg.lstsq(
        weights * np.column_stack([np.cos(angles), np.sin(angles)]), weights * offsets, rcond=None
    )[0]
    ends = np.vstack([across, np.array([top, bottom]) - grid.centre[1]]).T * grid.pixel_mm[0]
    apex, base = ends @ grid.to_lps[:3, :3].T + grid.to_lps[:3, 3]
    return _Axis(apex, base, float((chances * overlap(layers, layers.mean(0).expand_as(layers))).mean()))


def _grid(middle: np.ndarray, down: np.ndarray, side_mm: float) -> RadialGrid:
    right = np.cross(down, np.eye(3)[np.abs(down).argmin()])
    right /= np.linalg.norm(right)
    to_lps = np.eye(4)
    to_lps[:3] = np.column_stack([right, np.cross(down, right), down, middle])
    return RadialGrid(_SLICES + 1, SIZE, SIZE, (side_mm / SIZE, side_mm / SIZE), to_lps)


def _over_the_sphere(count: int) -> np.ndarray:
    z = 1 - (2 * np.arange(count) + 1) / count
    turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z])
