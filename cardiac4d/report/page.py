"""The report: one HTML page that needs no other file."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from cardiac4d.function.measurements import Measurements
from cardiac4d.heart import BeatingHeart
from cardiac4d.radial.case import RadialCase
from cardiac4d.report.contours import contour_pictures, radial_pictures
from cardiac4d.report.curves import volume_chart
from cardiac4d.results.provenance import Provenance
from cardiac4d.sequence import ImageSequence
from cardiac4d.structures import STRUCTURES


def write_report(
    path: Path,
    images: ImageSequence | RadialCase,
    heart: BeatingHeart,
    measurements: Measurements,
    provenance: Provenance,
) -> None:
    frames = [measurements.ed_frame, measurements.es_frame]
    if isinstance(images, RadialCase):
        kind, spacing_mm, is_cycle = "radial case", images.pixel_mm, images.frames > 2
        pictures = radial_pictures(images, heart, frames)
        slices = {f"Slice {index}, {180 * index / (images.slices - 1):.0f}°": row for index, row in pictures.items()}
    else:
        kind, spacing_mm, is_cycle = images.kind, tuple(images.spacing_mm), not images.keyframes_only
        slices = {f"Slice {index}": row for index, row in contour_pictures(images, heart, frames).items()}
    templates = Environment(
        loader=PackageLoader("cardiac4d.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        images=images,
        kind=kind,
        spacing_mm=spacing_mm,
        is_cycle=is_cycle,
        measurements=measurements,
        provenance=provenance,
        structures={key: STRUCTURES[key] for key in measurements.volumes_ml},
        chart=volume_chart(measurements),
        slices=slices,
    )
    path.write_text(page, encoding="utf-8")
