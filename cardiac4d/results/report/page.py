"""The report: one HTML page that needs no other file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from xml.etree.ElementTree import Element, tostring

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.core.table import Row, with_indexed
from cardiac4d.measurements.display import strain_curves, volume_curves
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.report.contours import contour_figures
from cardiac4d.results.report.curves import chart
from cardiac4d.results.report.markup import css_colour, tag
from cardiac4d.results.report.wall import bullseyes, heart_pictures

# Why a number is an estimate, by its key.
_ESTIMATES = {
    "lv.gls_percent": "Short-axis slices fix the ventricle's length only to a slice, so the longitudinal strain is an "
    "estimate from the wall's length and volume. Do not compare it with normal ranges.",
    "lv.grs_percent": "The wall is a few pixels thick, so half a pixel moves its thickening by about ten points.",
    "heart_rate_bpm": "The images state no heart rate, so it and the output assume that the frames fill one beat.",
}
# The options that a reader needs. Who made which frames is said under "Edited".
_OPTIONS = {
    "slices": "slices used",
    "refine": "refined",
    "drawn_masks": "drawn contours",
    "accepted_masks": "accepted contours",
    "proposed_masks": "unchecked contours",
    "inferred_masks": "inferred contours",
    "boxes": "boxes given",
    "polish_steps": "polishing steps",
}


def write_report(
    path: Path,
    images: ImageSequence | RadialCase,
    heart: BeatingHeart,
    measurements: Measurements,
    provenance: Provenance,
) -> None:
    curves = tag(
        "section",
        tag("h2", "Volumes"),
        chart(measurements, volume_curves(measurements), "Volume (ml)"),
        tag("h2", "Left ventricular strain"),
        chart(measurements, strain_curves(measurements), "Strain (%)"),
    )
    body = tag(
        "main",
        _notice("Warnings", "ol", measurements.warnings),
        _notice("Edited", "ul", (*provenance.edits, *measurements.edits)),
        tag("div", _table(measurements.rows()), curves, class_="summary"),
        bullseyes(measurements, measurements.segments) if measurements.segments else None,
        heart_pictures(heart, measurements),
        _contours(images, heart, measurements),
        _making(images, provenance),
    )
    colours = " ".join(f".{key} {{ --colour: {css_colour(part.rgb)}; }}" for key, part in STRUCTURES.items())
    page = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    path.write_text(page.substitute(colours=colours, body=tostring(body, "unicode", method="html")), encoding="utf-8")


def _notice(title: str, kind: str, sentences: tuple[str, ...]) -> Element | None:
    items = (tag("li", sentence) for sentence in sentences)
    return tag("section", tag("h2", title), tag(kind, *items), class_=f"notice {title.lower()}") if sentences else None


def _table(rows: list[Row]) -> Element:
    table = tag("table")
    for row, indexed in with_indexed(rows):
        name = tag("th", tag("span", class_=f"swatch {row.structure}"), row.name, scope="row")
        cells = [tag("td", row.text, class_="value"), tag("td", row.unit)]
        cells += (
            [tag("td", indexed.text, class_="value"), tag("td", indexed.unit)] if indexed else [tag("td", colspan=2)]
        )
        cells.append(tag("td", *(tag("div", tag("span", part)) for part in row.note.split("; ")), class_="doubt"))
        table.append(tag("tr", name, *cells, class_="doubted" * bool(row.doubts)))
    notes = (tag("p", _ESTIMATES[row.key], class_="note") for row in rows if row.estimate and row.key in _ESTIMATES)
    return tag("section", tag("h2", "Measurements"), table, *notes)


def _contours(images: ImageSequence | RadialCase, heart: BeatingHeart, measurements: Measurements) -> Element:
    ed_frame, es_frame = measurements.ed_frame, measurements.es_frame
    note = (
        f"Above, end-diastole (frame {ed_frame}); below, end-systole (frame {es_frame}). "
        "Frames and slices count from 0. Check the contours before using the numbers."
    )
    figures = tag("div", *contour_figures(images, heart, [ed_frame, es_frame]), class_="slices")
    return tag("div", tag("h2", "Contours"), tag("p", note, class_="note"), figures)


def _making(images: ImageSequence | RadialCase, provenance: Provenance) -> Element:
    kind, spacing_mm = (
        ("radial case", images.pixel_mm) if isinstance(images, RadialCase) else (images.kind, tuple(images.spacing_mm))
    )
    size = " \N{MULTIPLICATION SIGN} ".join(f"{mm:.3g}" for mm in spacing_mm)
    facts = {
        "Input": f"{kind}, {images.frames} frames of {images.slices} slices, {size} mm",
        "Method": provenance.method,
        "Options": ", ".join(_in_words(provenance.options)),
        "Weights": ", ".join(_pairs(provenance.weights)),
        "Device": provenance.device,
        "Versions": ", ".join(_pairs(provenance.versions, " ")),
    }
    terms = (part for term, fact in facts.items() if fact for part in (tag("dt", term), tag("dd", fact)))
    return tag("section", tag("h2", "How this was made"), tag("dl", *terms))


def _in_words(options: Mapping[str, object]) -> Iterable[str]:
    for key, words in _OPTIONS.items():
        if isinstance(value := options.get(key), bool):
            yield words if value else f"not {words}"
        elif value:
            yield f"{words}: {value}"


def _pairs(values: Mapping[str, object], between: str = ": ") -> Iterable[str]:
    return (f"{name}{between}{value}" for name, value in values.items() if value is not None)
