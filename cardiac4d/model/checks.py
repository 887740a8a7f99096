"""What the contours say beside the shape: the shifts between breath-holds, and where a result needs a look."""

from collections.abc import Iterator, Mapping

import numpy as np

from cardiac4d.core.errors import Doubt
from cardiac4d.core.heart import BY_A_STACK, WITHOUT_DESCENT, BeatingMesh, Determined, SliceShifts
from cardiac4d.core.structures import LV, STRUCTURES, VENTRICLES, with_wall
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.model.contours import HeartContours
from cardiac4d.model.extent import bridged, end_slices
from cardiac4d.model.template import EPI

_LEAST_SLICES = 4
_LEAST_AREA = 0.1  # of the largest section: smaller ones are the tip of the apex, or a sliver of the base
_LEAST_SHIFT_MM = 1.0  # root mean square: any less may be the ventricle's own shape
_USUAL_SHIFT_MM, _REWEIGHTINGS = 6.0, 4
_LARGEST_DISAGREEMENT = 0.15  # of the ventricle's largest volume, or else its largest slice's
_LARGEST_LEFT_OUT = 0.5  # of its largest section


def slice_shifts(seen: HeartContours) -> SliceShifts | None:
    """A left ventricle is nearly straight, so a zigzag in it is the breathing. None where the slices are in line.

    A drift that grows evenly from slice to slice cannot be told from a leaning ventricle, and is left in.
    """
    seen.require(LV, EPI)
    epicardium = seen.stack[EPI]
    fullest = epicardium.areas_mm2.sum(1).argmax()
    chosen, areas = epicardium.points.frames == fullest, epicardium.areas_mm2[fullest]
    counts, *sums = (
        np.bincount(epicardium.slices[chosen], weights, len(areas))
        for weights in (None, *epicardium.points.positions[chosen].T)
    )
    slices = np.flatnonzero((areas > _LEAST_AREA * areas.max()) & (counts > 0))
    if len(slices) < _LEAST_SLICES:
        return None
    centres, areas = np.stack(sums, 1)[slices] / counts[slices, None], areas[slices]
    weights = areas
    for _ in range(_REWEIGHTINGS):  # one deep breath must not move the line
        slope, offset = np.polyfit(slices, centres, 1, w=np.sqrt(weights))
        shifts_mm = centres - offset - slope * slices[:, None]
        weights = areas / (1 + np.square(shifts_mm / _USUAL_SHIFT_MM).sum(1))
    if np.average(np.square(shifts_mm).sum(1), weights=areas) < _LEAST_SHIFT_MM**2:
        return None
    return SliceShifts(seen.normal, centres @ seen.normal, shifts_mm)


def determined_by(seen: HeartContours) -> Determined:
    """A stack shows the base's descent only by a slice that leaves the ventricle as it empties."""
    areas = bridged(seen.stack[LV].areas_mm2)
    first, totals = end_slices(areas)[0], areas.sum(1)
    return BY_A_STACK if first[totals.argmin()] > first[totals.argmax()] else WITHOUT_DESCENT


def contour_warnings(
    meshes: Mapping[str, BeatingMesh], seen: HeartContours, frames: list[int] | None = None
) -> Iterator[Doubt]:
    """Where a ventricle's mesh and its contours hold very different volumes, or a large contour was not counted.

    frames: those of the meshes that the contours are of, if not all.
    """
    for key in filter(seen.stack.__contains__, VENTRICLES):
        contours, mesh, name = seen.stack[key], meshes[key], STRUCTURES[key].name.lower()
        numbers = np.arange(len(mesh.points)) if frames is None else np.array(frames)
        meshed, by_slice = enclosed_volume(mesh.points[numbers], mesh.triangles), contours.areas_mm2 * seen.step_mm
        gaps = np.abs(meshed - by_slice.sum(1)) / meshed.max()
        if not (found := by_slice.any(1)).all():
            yield Doubt(
                f"No {name} was found in frame {numbers[found.argmin()]}, so its volume there is a guess; "
                "check the outlines before using its figures.",
                with_wall(key),
            )
        elif gaps.max() > max(_LARGEST_DISAGREEMENT, by_slice.max() / meshed.max()):
            yield Doubt(
                f"The {name}'s mesh and the images disagree by {gaps.max():.0%} of its volume in frame "
                f"{numbers[gaps.argmax()]}; check the outlines before using its figures.",
                with_wall(key),
            )
        worst = max(meshed.argmax(), meshed.argmin(), key=contours.left_out.__getitem__)
        if contours.left_out[worst] > _LARGEST_LEFT_OUT:
            yield Doubt(
                f"In frame {numbers[worst]} a large outline lay beyond a slice with no {name}, and was taken for an "
                "atrium; if it is ventricle, the volume is too low, so check the outlines at the base.",
                with_wall(key),
            )
