"""`cardiac4d info`: what an input holds."""

import argparse
import json

from cardiac4d.cli.options import add_cine


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("info", help="describe an input as JSON")
    add_cine(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.io.cine import read_cine

    sequence = read_cine(arguments.input)
    description = {
        "kind": sequence.kind,
        "frames": sequence.frames,
        "slices": sequence.slices,
        "spacing_mm": sequence.spacing_mm.round(6).tolist(),
        "times_ms": None if sequence.times_ms is None else sequence.times_ms.round(6).tolist(),
        "warnings": sequence.warnings,
    }
    print(json.dumps(description, indent=2))
