"""Pictures of the slices around the heart with the meshes' outlines, for the report's SVG."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from cardiac4d.geometry.rasterise import outlines
from cardiac4d.heart import BeatingHeart
from cardiac4d.radial.case import RadialCase
from cardiac4d.sequence import ImageSequence

MOST_SLICES = 18
RADIAL_SLICES = 6
MARGIN = 0.15  # of the heart's size, on each side


@dataclass(frozen=True)
class Picture:
    """One slice of one frame. size: (columns, rows). outlines: SVG path data in its pixels, by structure."""

    png_base64: str
    size: tuple[int, int]
    outlines: dict[str, str]


def contour_pictures(sequence: ImageSequence, heart: BeatingHeart, frames: list[int]) -> dict[int, list[Picture]]:
    """For each slice that the heart meets, and the one beyond each end, a picture in each of these frames."""
    cuts = [
        {key: outlines(mesh, frame, sequence.index_to_lps, sequence.slices) for key, mesh in heart.meshes.items()}
        for frame in frames
    ]
    met, segments = map(np.concatenate, zip(*(cut for by_key in cuts for cut in by_key.values()), strict=True))
    if not len(met):
        return {}
    first, last = max(met.min() - 1, 0), min(met.max() + 1, sequence.slices - 1)
    slices = np.unique(np.linspace(first, last, MOST_SLICES).round().astype(int))

    low, high = segments.min(axis=(0, 1)), segments.max(axis=(0, 1))
    spacing = sequence.spacing_mm[:2]
    reach = (0.5 + MARGIN) * ((high - low) * spacing).max() / spacing
    left, top = np.floor((low + high) / 2 - reach).clip(0).astype(int)
    right, bottom = np.ceil((low + high) / 2 + reach).astype(int) + 1
    crops = sequence.voxels[:, :, top:bottom, left:right][frames][:, slices].astype(np.float32)
    greys = np.interp(crops, np.percentile(crops, (0.5, 99.5)), (0, 255)).astype(np.uint8)

    corner = np.array([left, top]) - 0.5  # SVG counts from a pixel's corner, and the outlines from its centre
    return {
        int(index): [
            Picture(
                _png_base64(grey),
                grey.shape[::-1],
                {key: _path(lines[planes == index] - corner) for key, (planes, lines) in by_key.items()},
            )
            for grey, by_key in zip(greys[:, position], cuts, strict=True)
        ]
        for position, index in enumerate(slices)
    }


def radial_pictures(case: RadialCase, heart: BeatingHeart, frames: list[int]) -> dict[int, list[Picture]]:
    """For a few slices evenly round the axis, a picture in each of these frames."""
    pictures = {}
    for index in np.unique(np.linspace(0, case.slices - 1, RADIAL_SLICES, endpoint=False).astype(int)).tolist():
        plane = ImageSequence(case.images[:, index, None], case.grid.index_to_lps(index))
        if shown := contour_pictures(plane, heart, frames):
            pictures[index] = shown[0]
    return pictures


def _png_base64(grey: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(grey).save(file, "PNG", compress_level=1)
    return base64.b64encode(file.getvalue()).decode()


def _path(segments: np.ndarray) -> str:
    return "M%.1f %.1f %.1f %.1f" * len(segments) % tuple(segments.ravel().tolist())
