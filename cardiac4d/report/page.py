"""The report: one HTML page that needs no other file."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from cardiac4d.function.measurements import Measurements
from cardiac4d.heart import BeatingHeart
from cardiac4d.report.contours import contour_pictures
from cardiac4d.report.curves import volume_chart
from cardiac4d.results.provenance import Provenance
from cardiac4d.sequence import ImageSequence
from cardiac4d.structures import STRUCTURES


def write_report(
    path: Path, sequence: ImageSequence, heart: BeatingHeart, measurements: Measurements, provenance: Provenance
) -> None:
    templates = Environment(
        loader=PackageLoader("cardiac4d.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        sequence=sequence,
        measurements=measurements,
        provenance=provenance,
        structures={key: STRUCTURES[key] for key in measurements.volumes_ml},
        chart=volume_chart(measurements),
        slices=contour_pictures(sequence, heart, [measurements.ed_frame, measurements.es_frame]),
    )
    path.write_text(page, encoding="utf-8")
