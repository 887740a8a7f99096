"""`cardiac4d info`: what an input holds."""

import argparse
import json
from pathlib import Path


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("info", help="describe an input as JSON")
    parser.add_argument("input", type=Path, metavar="INPUT", help="a cine MRI, a 3D or 4D echo, or a radial case")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.io.study import read_study
    from cardiac4d.radial.case import RadialCase

    study = read_study(arguments.input)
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
    print(json.dumps(description | extra, indent=2))
