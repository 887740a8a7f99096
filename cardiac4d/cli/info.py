"""`cardiac4d info`: what an input holds."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cardiac4d.cli.options import add_series
from cardiac4d.core.errors import Refusal

if TYPE_CHECKING:
    from cardiac4d.core.images import ImageSequence
    from cardiac4d.core.radial_case import RadialCase


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("info", help="describe an input as JSON")
    parser.add_argument("input", type=Path, metavar="INPUT", help="a cine MRI, a 3D or 4D echo, or a radial case")
    add_series(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.io.study import is_mr_exam, read_study

    if is_mr_exam(arguments.input):
        _print_exam(arguments.input, arguments.series)
    else:
        print(json.dumps(_described(read_study(arguments.input, arguments.series)), indent=2))


def _print_exam(path: Path, series: str | None) -> None:
    from cardiac4d.io.cine import as_cine
    from cardiac4d.io.dicom import open_exam

    exam = open_exam(path)
    notes = exam.notes(series)
    fields = ("choice", "description", "frames", "slices", "short_axis")
    listing = {
        "stacks": [{name: getattr(candidate, name) for name in fields} for candidate in exam.candidates],
        "series": [asdict(note) for note in notes],
    }
    try:
        cine = as_cine(exam.read(series))
    except Refusal:
        if len(notes) > 1:  # the user needs the list most when there is another series to choose
            print(json.dumps(listing, indent=2))
        raise
    print(json.dumps(_described(cine) | listing, indent=2))


def _described(study: "ImageSequence | RadialCase") -> dict[str, Any]:
    from cardiac4d.core.radial_case import RadialCase

    extra = {}
    if isinstance(study, RadialCase):
        kind, spacing_mm = "radial", [*study.pixel_mm, study.pixel_mm[0]]
        extra = {"ed_frame": study.ed_frame, "es_frame": study.es_frame, "masks": study.drawn.sum(1).tolist()}
    else:
        kind, spacing_mm = study.kind, study.spacing_mm.round(6).tolist()
    description = {
        "kind": kind,
        "frames": study.frames,
        "slices": study.slices,
        "spacing_mm": spacing_mm,
        "times_ms": None if study.times_ms is None else study.times_ms.round(6).tolist(),
        "warnings": study.warnings,
    }
    return description | extra
