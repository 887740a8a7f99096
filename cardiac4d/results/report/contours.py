"""A view's slices, cropped to the heart, with the meshes' contours on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import STRUCTURES, VENTRICULAR
from cardiac4d.geometry.rasterise import outlines

MOST_SLICES = 18
MARGIN = 0.15  # of the heart's size, on each side


@dataclass(frozen=True)
class ContouredImage:
    """One slice of one frame. greys: (rows, columns), uint8. aspect: its width over its height, in millimetres.

    contours: by structure, in the order to draw them, (segments, 2 ends, 2) as (column, row) from the image's corner.
    """

    greys: np.ndarray
    aspect: float
    contours: dict[str, np.ndarray]


def contoured_slices(
    images: ImageSequence, heart: BeatingHeart, frames: Sequence[int], stack: ImageSequence | None = None
) -> dict[int, list[ContouredImage]]:
    """For each slice that the heart meets, and the one beyond each end, an image in each of these frames.

    stack: one whose slices cross a single plane, to draw as lines under the key "stack".
    """
    keys = sorted(heart.meshes, key=lambda key: not STRUCTURES[key].is_wall)  # cavities are drawn over walls
    keys = [key for key in keys if images.slices == 1 or key in VENTRICULAR]  # a stack has no say in the atria
    cuts = [
        {key: outlines(heart.meshes[key], frame, images.index_to_lps, images.slices) for key in keys}
        for frame in frames
    ]
    met, segments = map(np.concatenate, zip(*(cut for by_key in cuts for cut in by_key.values()), strict=True))
    if not len(met):
        return {}
    first, last = max(met.min() - 1, 0), min(met.max() + 1, images.slices - 1)
    slices = np.unique(np.linspace(first, last, MOST_SLICES).round().astype(int))

    low, high = segments.min(axis=(0, 1)), segments.max(axis=(0, 1))
    spacing = images.spacing_mm[:2]
    reach = (0.5 + MARGIN) * ((high - low) * spacing).max() / spacing
    left, top = np.floor((low + high) / 2 - reach).clip(0).astype(int)
    right, bottom = np.ceil((low + high) / 2 + reach).astype(int) + 1
    crops = images.voxels[:, :, top:bottom, left:right][list(frames)][:, slices].astype(np.float32)
    greys = np.interp(crops, np.percentile(crops, (0.5, 99.5)), (0, 255)).astype(np.uint8)

    width_mm, height_mm = spacing * greys.shape[:1:-1]
    corner = np.array([left, top]) - 0.5  # the contours count from a pixel's centre
    crossing = {"stack": _slice_lines(stack, images) - corner} if stack else {}
    return {
        int(index): [
            ContouredImage(
                grey,
                width_mm / height_mm,
                crossing | {k: lines[at == index] - corner for k, (at, lines) in cut.items()},
            )
            for grey, cut in zip(greys[:, position], cuts, strict=True)
        ]
        for position, index in enumerate(slices)
    }


def _slice_lines(stack: ImageSequence, plane: ImageSequence) -> np.ndarray:
    """(slices, 2 ends, 2) in the plane's (column, row), long enough to cross it."""
    *slope, _, offset = np.linalg.solve(stack.index_to_lps, plane.index_to_lps)[2]
    across = np.array(slope) / np.dot(slope, slope)
    along = sum(plane.voxels.shape[2:]) * across[::-1] * (1, -1) / np.linalg.norm(across)
    return np.outer(np.arange(stack.slices) - offset, across)[:, None] + np.stack([-along, along])
