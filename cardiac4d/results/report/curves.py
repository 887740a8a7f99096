"""The curves over the cycle, as the report's SVG."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from cardiac4d.core.measurements import Measurements
from cardiac4d.measurements.display import Curve, round_step, round_ticks
from cardiac4d.results.report.markup import css_colour, svg_points, tag

LEFT, RIGHT, TOP, BOTTOM = 48, 430, 20, 200  # the plot's edges in the SVG


def chart(measurements: Measurements, curves: list[Curve], y_title: str) -> Element:
    """Two frames are ED and ES and no cycle, so no line joins them."""
    if measurements.times_ms is None:
        x_title, x = "Frame", np.arange(measurements.frames)
    else:
        x_title, x = "Time (ms)", measurements.times_ms
    x_step = max(1, round_step(float(np.ptp(x))))
    x_ticks = np.arange(math.ceil(x.min() / x_step), math.floor(x.max() / x_step) + 1) * x_step
    y_ticks = round_ticks(np.stack([curve.values for curve in curves]))

    def across(values: np.ndarray) -> np.ndarray:
        return np.interp(values, (x.min(), x.max()), (LEFT + 8, RIGHT - 8)).round(1)

    def up(values: np.ndarray) -> np.ndarray:
        return np.interp(values, y_ticks[[0, -1]], (BOTTOM, TOP)).round(1)

    svg = tag("svg", class_="chart", viewBox=f"0 0 {RIGHT + 10} {BOTTOM + 38}", role="img", aria_label=y_title)
    for tick, y in zip(y_ticks, up(y_ticks), strict=True):
        svg.append(tag("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, class_="grid" if tick else "zero"))
        svg.append(tag("text", f"{tick:g}", x=LEFT - 6, y=y, class_="y"))
    svg.extend(tag("text", f"{tick:g}", x=across(tick), y=BOTTOM + 12) for tick in x_ticks)
    for label, frame in (("ED", measurements.ed_frame), ("ES", measurements.es_frame)):
        at = across(x[frame])
        svg.extend([tag("line", x1=at, x2=at, y1=TOP, y2=BOTTOM, class_="mark"), tag("text", label, x=at, y=TOP - 10)])
    svg.append(tag("text", x_title, x=(LEFT + RIGHT) / 2, y=BOTTOM + 29))
    svg.append(tag("text", y_title, transform=f"translate(8 {(TOP + BOTTOM) / 2}) rotate(-90)"))

    legend = tag("p", class_="legend note")
    for curve in curves:
        points = np.column_stack([across(x), up(curve.values)])[np.isfinite(curve.values)]
        line = tag("polyline", points=svg_points(points), class_="estimate" * curve.estimate) if len(x) > 2 else None
        colour = f"--colour: {css_colour(curve.rgb)}"
        svg.append(tag("g", line, *(tag("circle", cx=cx, cy=cy, r=2.5) for cx, cy in points), style=colour))
        legend.append(tag("span", tag("span", class_="swatch", style=colour), curve.name))
    return tag("div", svg, legend)
