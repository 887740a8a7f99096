"""`cardiac4d slice`: a 3D or 4D echo to a radial case."""

import argparse
import re
import sys
from pathlib import Path

from cardiac4d.cli.options import add_out
from cardiac4d.cli.terminal import terminal_progress
from cardiac4d.core.errors import Refusal


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("slice", help="cut a 3D or 4D echo into radial slices about the ventricle's axis")
    parser.add_argument("input", type=Path, metavar="INPUT", help="a NIfTI or NRRD file, or a 4DView export's folder")
    add_out(parser, "the case, and its name")
    for end, place in (("apex", "the left ventricle's tip"), ("base", "the middle of the mitral valve")):
        parser.add_argument(
            f"--{end}", type=float, nargs=3, metavar=("X", "Y", "Z"), help=f"{place}, in LPS mm (default: found)"
        )
    parser.add_argument(
        "--slices", type=int, default=37, metavar="N", help="over half a turn, with both ends (default: %(default)s)"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.io.echo import read_echo
    from cardiac4d.io.feecho4d import check_free, write_case
    from cardiac4d.radial.slicing import slice_echo

    if (arguments.apex is None) != (arguments.base is None):
        raise Refusal("An axis needs both of its ends: give --apex and --base, or neither to have them found.")
    check_free(arguments.out)
    name = re.sub(r"[^\w-]+", "_", arguments.out.resolve().name) or "case"
    with terminal_progress() as progress:
        sequence = read_echo(arguments.input, lambda done, step: progress(0.3 * done, step))
        case = slice_echo(
            sequence,
            arguments.apex and (arguments.apex, arguments.base),
            slices=arguments.slices,
            name=name,
            progress=lambda done, step: progress(0.3 + 0.4 * done, step),
        )
        progress(0.7, "Writing the slices")
        write_case(case, arguments.out)
    for warning in case.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Wrote {case.frames} x {case.slices} slices into {arguments.out}.", file=sys.stderr)
