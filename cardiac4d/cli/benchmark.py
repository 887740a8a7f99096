"""`cardiac4d benchmark`: the speed figures of the docs."""

import argparse
import json

from cardiac4d.cli.options import add_cine, add_device, positive_integer
from cardiac4d.cli.terminal import terminal_progress


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("benchmark", help="time `cmr` beside demons registration on one cine, as JSON")
    add_cine(parser)
    parser.add_argument("--runs", type=positive_integer, default=3, help="runs of cmr (default: %(default)s)")
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.evaluation.speed import benchmark_cmr

    with terminal_progress() as progress:
        figures = benchmark_cmr(arguments.input, arguments.runs, arguments.device, progress)
    print(json.dumps(figures, indent=2))
