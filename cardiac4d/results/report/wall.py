"""The report's section on the wall: bull's-eyes, and the heart in 3D."""

from xml.etree.ElementTree import Element

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.measurements import Measurements, Segments
from cardiac4d.core.table import doubts_about, see_warnings
from cardiac4d.measurements.display import ORIENTATION_NOTES, SIDE_LABELS, WallMap, palette, patches, wall_maps
from cardiac4d.results.report.markup import css_colour, png_address, svg_points, tag
from cardiac4d.results.report.render import HeartView

_BAR_STEPS = 40


def bullseyes(measurements: Measurements, segments: Segments) -> Element:
    ed_frame, es_frame = measurements.ed_frame, measurements.es_frame
    thickness, thickening = wall_maps(segments, ed_frame).values()
    figures = (
        tag("figure", tag("figcaption", f"{caption} ({wall_map.unit})"), _bullseye(wall_map, frame, segments))
        for caption, wall_map, frame in (
            ("Thickness at ED", thickness, ed_frame),
            ("Thickness at ES", thickness, es_frame),
            ("Thickening from ED to ES", thickening, es_frame),
        )
    )
    notes = ["The base is outside, and the apex in the middle.", ORIENTATION_NOTES[segments.orientation]]
    if measurements.determined.wall == "estimated":
        notes.append("Short-axis slices do not show the wall over the apex, and their thickening is an estimate.")
    doubts = see_warnings(doubts_about(measurements.warnings, {"lv", "myo"}))
    return tag(
        "section",
        tag("h2", "Wall by segment ", tag("span", doubts, class_="doubt")),
        tag("div", *figures, class_="bullseyes"),
        tag("p", " ".join(notes), class_="note"),
    )


def heart_pictures(heart: BeatingHeart, measurements: Measurements) -> Element:
    view = HeartView(heart, measurements)
    figures = (
        tag("figure", tag("figcaption", name), tag("img", src=png_address(view.picture(frame)), alt=f"Heart at {name}"))
        for name, frame in (("End-diastole", measurements.ed_frame), ("End-systole", measurements.es_frame))
    )
    notes = ["The wall has the colours of its thickness in the bull's-eyes."] if measurements.segments else []
    if "rv" in heart.meshes:
        notes.append("The right ventricle is on the left.")
    if heart.slice_shifts:
        notes.append("The shifts between breath-holds are taken out here, and for strain and thickness.")
    pictures = tag("div", *figures, class_="hearts")
    return tag("section", tag("h2", "The heart in 3D"), pictures, tag("p", " ".join(notes), class_="note"))


def _bullseye(wall_map: WallMap, frame: int, segments: Segments) -> Element:
    svg = tag("svg", class_="bullseye", viewBox="-120 -120 240 274", role="img", aria_label=wall_map.name)
    for patch, name in zip(patches(wall_map, frame), segments.names, strict=True):
        svg.append(tag("polygon", tag("title", name), points=svg_points(patch.outline), fill=css_colour(patch.rgb)))
        x, y = patch.middle.round(1)
        svg.append(tag("text", patch.text, x=x, y=y, style=f"fill: {css_colour(patch.ink)}"))
    for text, x, y, turn in SIDE_LABELS[segments.orientation]:
        svg.append(tag("text", text, transform=f"translate({x} {y}) rotate({turn})"))

    step = 200 / _BAR_STEPS
    for index, rgb in enumerate(palette((np.arange(_BAR_STEPS) + 0.5) / _BAR_STEPS)):
        svg.append(tag("rect", x=index * step - 100, y=126, width=200 - index * step, height=8, fill=css_colour(rgb)))
    places = np.linspace(-100, 100, len(wall_map.ticks))
    svg.extend(tag("text", f"{tick:g}", x=x, y=144) for tick, x in zip(wall_map.ticks, places, strict=True))
    return svg
