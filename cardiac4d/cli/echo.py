"""`cardiac4d echo`: an echo with drawn masks to a beating ventricle."""

import argparse
from pathlib import Path

from cardiac4d.cli.options import add_out, add_polish
from cardiac4d.cli.terminal import print_results, terminal_progress


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("echo", help="reconstruct and measure the left ventricle in a radial echo case")
    parser.add_argument("input", type=Path, metavar="INPUT", help="a radial case, in the FeEcho4D layout, with masks")
    add_out(parser)
    add_polish(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.echo import run_echo

    with terminal_progress() as progress:
        measurements = run_echo(arguments.input, arguments.out, polish_steps=arguments.polish, progress=progress)
    print_results(measurements, arguments.out)
