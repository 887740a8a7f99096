"""Warnings where the meshes and the contours disagree."""

from collections.abc import Iterator

import torch
from torch import Tensor

from cardiac4d.core.errors import Doubt
from cardiac4d.geometry.surface import Surface
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import ENDOCARDIUM, RV_BORDER

_LARGEST_DISAGREEMENT = 0.15  # of the ventricle's largest volume
_LARGEST_LEFT_OUT = 0.5  # of its largest section


def disagreements(surfaces: list[Surface], points: list[Tensor], contours: dict[int, ContourStack]) -> Iterator[Doubt]:
    """Where a ventricle's moved mesh and the contours of that frame hold very different volumes.

    And where, at its fullest or emptiest, a large contour lay apart from the rest and was not counted.
    """
    frames = sorted(contours)
    for name, structure, border, keys in (("left", 0, ENDOCARDIUM, ["lv", "myo"]), ("right", 2, RV_BORDER, ["rv"])):
        triangles = surfaces[structure].triangles
        meshed = torch.stack([Surface(points[structure][frame], triangles).volume() for frame in frames])
        gaps = (meshed - torch.stack([contours[frame].volumes[border] for frame in frames])).abs() / meshed.max()
        if gaps.max() > _LARGEST_DISAGREEMENT:
            yield Doubt(
                f"The {name} ventricle's mesh and the images disagree by {gaps.max():.0%} of its volume in frame "
                f"{frames[int(gaps.argmax())]}; check the outlines before using its figures.",
                keys,
            )
        extremes = frames[int(meshed.argmax())], frames[int(meshed.argmin())]
        frame = max(extremes, key=lambda frame: float(contours[frame].left_out[border]))
        if contours[frame].left_out[border] > _LARGEST_LEFT_OUT:
            yield Doubt(
                f"In frame {frame} a large outline lay beyond a slice with no {name} ventricle, and was taken for an "
                "atrium; if it is ventricle, the volume is too low, so check the outlines at the base.",
                keys,
            )
