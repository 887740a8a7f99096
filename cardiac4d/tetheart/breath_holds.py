"""Finding the shifts between breath-holds: a left ventricle is nearly straight, so a zigzag in it is the breathing."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cardiac4d.core.heart import BeatingHeart, SliceShifts
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import LV, MYO
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.geometry.rasterise import section_moments

_LEAST_SLICES = 4
_LEAST_AREA = 0.1  # of the largest section: smaller ones are the tip of the apex, or a sliver of the base
_LEAST_SHIFT_MM = 1.0  # root mean square: any less may be the ventricle's own shape
_USUAL_SHIFT_MM, _REWEIGHTINGS = 6.0, 4
_FOLLOWED_MM = 8.0  # the meshes are smooth, and cut the corners of a larger shift

Mover = Callable[[np.ndarray], np.ndarray]  # of (..., slices, rows, columns)


def with_shifts(
    heart: BeatingHeart, stack: ImageSequence, reconstruct: Callable[[Mover], BeatingHeart]
) -> BeatingHeart:
    """The heart that was found in the stack, with its `slice_shifts`. It stays on the slices as acquired.

    Where the shifts are large, it is found again in slices that have been put in line, and then shifted back.
    reconstruct: is given what puts the images, and any labels, in line.
    """
    shifts = find_shifts(heart, stack)
    if shifts and np.linalg.norm(shifts.shifts_mm, axis=1).max() > _FOLLOWED_MM:
        in_line, back = _in_line(stack, shifts)
        heart = reconstruct(in_line)
        meshes = {key: replace(mesh, points=back.undo(mesh.points)) for key, mesh in heart.meshes.items()}
        heart = replace(heart, meshes=meshes)
        shifts = find_shifts(heart, stack)
    return replace(heart, slice_shifts=shifts)


def _in_line(stack: ImageSequence, shifts: SliceShifts) -> tuple[Mover, SliceShifts]:
    """What moves the stack's images by whole pixels, which blurs nothing, and the moves."""
    in_plane, (step, origin) = stack.index_to_lps[:3, :2], stack.index_to_lps[:3, 2:].T
    places = origin + np.arange(stack.slices)[:, None] * step
    pixels = np.rint((shifts.undo(places) - places) @ np.linalg.pinv(in_plane).T).astype(int)

    def in_line(voxels: np.ndarray) -> np.ndarray:
        return np.stack([np.roll(voxels[..., n, :, :], move, (-1, -2)) for n, move in enumerate(pixels)], -3)

    return in_line, SliceShifts(shifts.normal, places @ shifts.normal, pixels @ in_plane.T)


def find_shifts(heart: BeatingHeart, stack: ImageSequence) -> SliceShifts | None:
    """For the slices that cross the left ventricle; None where they are in line.

    A drift that grows evenly from slice to slice cannot be told from a leaning ventricle, and is left in.
    """
    cavity, wall = heart.meshes[LV], heart.meshes[MYO]
    fullest = int(enclosed_volume(cavity.points, cavity.triangles).argmax())
    moments = section_moments(cavity, fullest, stack) + section_moments(wall, fullest, stack)
    areas = moments[:, 0]
    slices = np.flatnonzero(areas > _LEAST_AREA * areas.max())
    if len(slices) < _LEAST_SLICES:
        return None
    areas, centres = areas[slices], moments[slices, 1:] / areas[slices, None]
    across, down, step, origin = stack.index_to_lps[:3].T
    shifts_mm = _off_line(slices, centres @ np.stack([across, down]), areas)
    if np.average(np.square(shifts_mm).sum(1), weights=areas) < _LEAST_SHIFT_MM**2:
        return None
    normal = np.cross(across, down)
    normal /= np.linalg.norm(normal)
    return SliceShifts(normal, (origin + slices[:, None] * step) @ normal, shifts_mm)


def _off_line(slices: np.ndarray, centres_mm: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """How far (slices, 3) centres lie from the line through most of them: one deep breath must not move the rest."""
    weights = areas
    for _ in range(_REWEIGHTINGS):
        slope, offset = np.polyfit(slices, centres_mm, 1, w=np.sqrt(weights))
        shifts_mm = centres_mm - offset - slope * slices[:, None]
        weights = areas / (1 + np.square(shifts_mm / _USUAL_SHIFT_MM).sum(1))
    return shifts_mm
