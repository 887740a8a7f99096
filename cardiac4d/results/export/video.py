"""The beat as an MP4 video: a slice with its contours, the 3D heart and the volume curves. It needs no display."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.result import RESEARCH_USE, Result
from cardiac4d.core.structures import LV, STRUCTURES
from cardiac4d.measurements.display import volume_curves, wall_maps
from cardiac4d.results.layout import VIDEO
from cardiac4d.results.report.contours import contoured_slices
from cardiac4d.results.report.plots import frame_positions, plot_colour_bar, plot_curves
from cardiac4d.results.report.render import HeartRenderer

_LEAST_S = 4  # the beat repeats for this long
_PANEL, _LINE = 448, 24  # pixels along each side of the three panels, and of a line of text
_DPI = 64  # at which the size in pixels is exact
_WARNING = "#ffc85a"
_STYLE: dict[str, Any] = {
    "font.size": 17,
    "text.parse_math": False,  # a warning can quote the user's text
    "grid.color": "0.27",
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), "black"),
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), "0.92"),
}


def write(folder: Path, result: Result) -> None:
    with style.context(["default", _STYLE]):
        frames, times_ms = list(draw_frames(result)), result.measurements.times_ms
    per_s = len(frames) if times_ms is None else 1000 / np.diff(times_ms).mean()
    with (folder / VIDEO).open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", Fraction(per_s).limit_denominator(100), {"preset": "veryfast"})
        codec = stream.codec_context
        (codec.height, codec.width), codec.pix_fmt = frames[0].shape[:2], "yuv420p"
        for frame in frames * math.ceil(_LEAST_S * per_s / len(frames)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgba")))
        container.mux(stream.encode())


def draw_frames(result: Result) -> Iterator[np.ndarray]:
    """(rows, columns, 4), uint8. What stands still is drawn once."""
    measurements, captions = result.measurements, _captions(result)
    height = _PANEL + _LINE * (len(captions) + 1)
    figure = Figure((3 * _PANEL / _DPI, height / _DPI), _DPI)
    canvas = FigureCanvasAgg(figure)
    for number, (text, colour) in enumerate(captions):
        figure.text(0.006, (len(captions) - number - 0.2) * _LINE / height, text, color=colour)
    panels = figure.add_subfigure(figure.add_gridspec(2, height_ratios=[_PANEL, height - _PANEL])[0])
    section, heart = panels.add_axes((0, 0, 1 / 3, 1)), panels.add_axes((1 / 3, 0.17, 1 / 3, 0.81))
    section.set_axis_off()
    heart.set_axis_off()
    chart = panels.add_axes((0.725, 0.24, 0.26, 0.68))
    curves = volume_curves(measurements)
    plot_curves(chart, measurements, curves, "Volume (ml)")
    if measurements.segments:
        scale, bar = wall_maps(measurements.segments, measurements.ed_frame)["thickness_mm"], (0.42, 0.13, 0.16, 0.025)
        plot_colour_bar(bar_axes := panels.add_axes(bar), scale)
        bar_axes.set_xlabel(f"{scale.name} ({scale.unit})")
    canvas.draw()
    backdrop = canvas.copy_from_bbox(figure.bbox)

    renderer, x = HeartRenderer(result.heart, measurements, round(0.81 * _PANEL)), frame_positions(measurements)
    phases = {frame: phase.upper() for phase, frame in result.key_frames.items()}
    for frame, image in enumerate(contoured_slices(_middle_plane(result), result.heart, range(len(x)))[0]):
        rows, columns = image.greys.shape
        time = "" if measurements.times_ms is None else f"   {x[frame]:.0f} ms"
        moving = [
            section.imshow(
                image.greys,
                "gray",
                vmin=0,
                vmax=255,
                extent=(0, columns, rows, 0),
                interpolation="bilinear",
                aspect=columns / rows / image.aspect,
            ),
            *(
                section.add_collection(
                    LineCollection(list(lines), colors=[np.divide(STRUCTURES[key].rgb, 255)], lw=2.5), False
                )
                for key, lines in image.contours.items()
            ),
            heart.imshow(renderer.render(frame)),
            chart.axvline(x[frame], color="white", linewidth=2),
            figure.text(
                0.006, 1 - _LINE / height, f"Frame {frame}{time}   {phases.get(frame, '')}", backgroundcolor="k"
            ),
        ]
        section.apply_aspect()
        heart.apply_aspect()
        canvas.restore_region(backdrop)
        for artist in moving:
            figure.draw_artist(artist)
            artist.remove()
        yield np.array(canvas.buffer_rgba())


def _captions(result: Result) -> list[tuple[str, str]]:
    """Lines of text and their colours. They hold the warnings, since a video travels without its report."""
    fractions = [f"{row.name} {row.text} %" for row in result.measurements.rows() if row.key.endswith(".ef_percent")]
    sentences = (*(f"Warning: {warning}" for warning in result.warnings), *result.all_edits)
    warnings = [(line, _WARNING) for sentence in sentences for line in textwrap.wrap(sentence, 150)]
    return [("     ".join([*fractions, RESEARCH_USE]), "white"), *warnings]


def _middle_plane(result: Result) -> ImageSequence:
    """The first acquired view's slice through the middle of the left ventricle."""
    images = result.acquired_views[0].images
    centre = result.heart.meshes[LV].points[result.measurements.es_frame].mean(0)
    index = int(np.linalg.solve(images.index_to_lps, [*centre, 1])[2].round().clip(0, images.slices - 1))
    to_lps = images.index_to_lps.copy()
    to_lps[:, 3] += index * to_lps[:, 2]
    return replace(images, voxels=images.voxels[:, index, None], index_to_lps=to_lps)
