"""The curves and bull's-eyes, drawn with matplotlib's figures: pyplot is slow to load and wants a display."""

import io
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cardiac4d.core.measurements import Measurements, Segments
from cardiac4d.measurements.display import (
    SIDE_LABELS,
    Curve,
    WallMap,
    palette,
    patches,
    strain_curves,
    volume_curves,
    wall_maps,
    with_apex,
)

_INK = "#56616d"
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # text stays text, which can be searched and is quick to write
    "svg.hashsalt": "cardiac4d",
    "font.size": 9,
    "axes.edgecolor": "#9aa4ae",
    "grid.color": "#e2e6ea",
} | dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK)


def report_plots(measurements: Measurements) -> dict[str, str]:
    """SVG elements, by name."""
    with style.context(["default", _STYLE]):  # whatever the user's own settings are
        plots = {}
        for name, curves, title in (
            ("volumes", volume_curves(measurements), "Volume (ml)"),
            ("strains", strain_curves(measurements), "Strain (%)"),
        ):
            figure = Figure((4.4, 2.8))
            plot_curves(figure.add_axes((0.14, 0.27, 0.84, 0.65)), measurements, curves, title)
            plots[name] = _svg(figure)
        if measurements.segments:
            plots["bullseyes"] = _svg(_bullseyes(measurements, measurements.segments))
    return plots


def frame_positions(measurements: Measurements) -> np.ndarray:
    return np.arange(measurements.frames) if measurements.times_ms is None else measurements.times_ms


def plot_curves(axes: Axes, measurements: Measurements, curves: list[Curve], y_title: str) -> None:
    """Two frames are ED and ES and no cycle, so no line joins them."""
    x = frame_positions(measurements)
    for curve in curves:
        if np.isfinite(curve.values).any():
            line = "" if len(x) < 3 else "--" if curve.estimate else "-"
            axes.plot(x, curve.values, f"o{line}", markersize=3, color=np.divide(curve.rgb, 255), label=curve.name)
    axes.axhline(0, color="0.6", linewidth=0.8)
    for label, frame in (("ED", measurements.ed_frame), ("ES", measurements.es_frame)):
        axes.axvline(x[frame], color="0.5", linewidth=0.8, linestyle="--")
        axes.text(x[frame], 1.02, label, ha="center", transform=axes.get_xaxis_transform())
    axes.set(xlabel="Frame" if measurements.times_ms is None else "Time (ms)", ylabel=y_title)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    axes.grid(axis="y")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.43, -0.22),
        ncols=3,
        frameon=False,
        fontsize="small",
        columnspacing=1,
        handlelength=1.4,
        handletextpad=0.4,
    )


def plot_colour_bar(axes: Axes, wall_map: WallMap) -> None:
    colours = ListedColormap(palette(np.linspace(0, 1, 128)) / 255)
    scale = ScalarMappable(Normalize(*wall_map.ticks[[0, -1]]), colours)
    axes.figure.colorbar(scale, axes, orientation="horizontal", ticks=wall_map.ticks, format="%g")


def _bullseyes(measurements: Measurements, segments: Segments) -> Figure:
    thickness, thickening, shortening = wall_maps(segments, measurements.ed_frame).values()
    to_peak = WallMap("Time to peak", "ms", with_apex(measurements.by_segment()["time_to_peak_ms"][None]))
    every = (
        ("Thickness at ED", thickness, measurements.ed_frame),
        ("Thickness at ES", thickness, measurements.es_frame),
        ("Radial strain: thickening from ED to ES", thickening, measurements.es_frame),
        ("Mid-wall circumferential strain at ES", shortening, measurements.es_frame),
        ("Time from ED to peak shortening", to_peak, 0),
    )
    shown = [*every[:3], *(one for one in every[3:] if np.isfinite(one[1].values).any())]
    rows = (len(shown) + 2) // 3
    page = Figure((9.6, 3.6 * rows))
    cells = page.subfigures(rows, 3, squeeze=False).flat
    for figure, (title, wall_map, frame) in zip(cells, shown, strict=False):
        axes = figure.add_axes((0, 0.14, 1, 0.79), xlim=(-120, 120), ylim=(120, -120), aspect=1)
        axes.set_axis_off()
        figure.text(0.5, 0.95, f"{title} ({wall_map.unit})", ha="center")
        sectors = patches(wall_map, frame)
        colours = [sector.rgb / 255 for sector in sectors]
        axes.add_collection(PolyCollection([sector.outline for sector in sectors], facecolors=colours, edgecolors="w"))
        for sector in sectors:
            x, y = sector.middle
            axes.text(x, y, sector.text, color=np.divide(sector.ink, 255), size=8, ha="center", va="center")
        for text, x, y, turn in SIDE_LABELS[segments.orientation]:
            axes.text(x, y, text, rotation=-turn, ha="center", va="center")
        plot_colour_bar(figure.add_axes((0.14, 0.08, 0.72, 0.03)), wall_map)
    return page


def _svg(figure: Figure) -> str:
    """Without the XML prologue and namespaces, which have no place in HTML."""
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    width, height = 72 * figure.get_size_inches()
    content = file.getvalue().partition("<svg")[2].partition(">")[2]
    return f'<svg viewBox="0 0 {width:g} {height:g}" role="img">{content}'
