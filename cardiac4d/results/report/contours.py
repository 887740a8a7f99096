"""Pictures of the slices around the heart with the meshes' outlines, for the report's SVG."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.geometry.rasterise import outlines
from cardiac4d.results.report.markup import png_address, tag
from cardiac4d.results.report.shown_slices import shown_slices

MOST_SLICES = 18
MARGIN = 0.15  # of the heart's size, on each side


@dataclass(frozen=True)
class Picture:
    """One slice of one frame. greys: (rows, columns), uint8. outlines: SVG path data in its pixels, by structure."""

    greys: np.ndarray
    outlines: dict[str, str]


def contour_figures(images: ImageSequence | RadialCase, heart: BeatingHeart, frames: list[int]) -> list[Element]:
    """One a slice, with its frames one above another."""
    if isinstance(images, RadialCase):
        pixel_mm, pictures = images.pixel_mm, radial_pictures(images, heart, frames)
        captions = {index: f"Slice {index}, {180 * index / (images.slices - 1):.0f}°" for index in pictures}
    else:
        pixel_mm, pictures = tuple(images.spacing_mm[:2]), contour_pictures(images, heart, frames)
        captions = {index: f"Slice {index}" for index in pictures}
    return [
        tag("figure", tag("figcaption", captions[index]), *(_svg(picture, *pixel_mm) for picture in column))
        for index, column in pictures.items()
    ]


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
            Picture(grey, {key: _path(lines[planes == index] - corner) for key, (planes, lines) in by_key.items()})
            for grey, by_key in zip(greys[:, position], cuts, strict=True)
        ]
        for position, index in enumerate(slices)
    }


def radial_pictures(case: RadialCase, heart: BeatingHeart, frames: list[int]) -> dict[int, list[Picture]]:
    """For a few slices evenly round the axis, a picture in each of these frames."""
    pictures = {}
    for index in shown_slices(case.slices):
        plane = ImageSequence(case.images[:, index, None], case.grid.index_to_lps(index))
        if shown := contour_pictures(plane, heart, frames):
            pictures[index] = shown[0]
    return pictures


def _svg(picture: Picture, column_mm: float, row_mm: float) -> Element:
    rows, columns = picture.greys.shape
    return tag(
        "svg",
        tag("image", width=columns, height=rows, href=png_address(picture.greys)),
        *(tag("path", class_=key, d=path) for key in ("myo", "rv", "lv") if (path := picture.outlines.get(key))),
        viewBox=f"0 0 {columns} {rows}",
        preserveAspectRatio="none",
        style=f"aspect-ratio: {columns * column_mm / (rows * row_mm):.4f}",
    )


def _path(segments: np.ndarray) -> str:
    return "M%.1f %.1f %.1f %.1f" * len(segments) % tuple(segments.ravel().tolist())
