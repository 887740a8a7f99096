"""`cardiac4d segment`: SCOPE-Net's masks for a folder of pictures."""

import argparse
import sys
from pathlib import Path

from cardiac4d.cli.options import add_echo_network, add_out
from cardiac4d.cli.terminal import terminal_progress
from cardiac4d.radial.scope.config import WALLS


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("segment", help="outline the left ventricle in long-axis echo pictures")
    parser.add_argument("pictures", type=Path, metavar="PICTURES", help="a folder of PNGs with the apex at the top")
    add_out(parser, "the masks")
    parser.add_argument(
        "--wall",
        choices=WALLS,
        help="as FeEcho4D or as CAMUS draws it (default: thin for FeEcho4D's file names, else adult)",
    )
    add_echo_network(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.radial.scope.segment_folder import run_segment

    with terminal_progress() as progress:
        count, warnings = run_segment(
            arguments.pictures,
            arguments.out,
            boxes_file=arguments.boxes,
            wall=arguments.wall,
            weights=arguments.weights,
            device=arguments.device,
            progress=progress,
        )
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Wrote {count} masks into {arguments.out}; they are a network's proposals, so check them.", file=sys.stderr)
