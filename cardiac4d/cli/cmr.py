"""`cardiac4d cmr`: a short-axis cine to a beating heart."""

import argparse

from cardiac4d.cli.options import add_choices, add_cine, add_device, add_exports, add_out, add_tracking, choices_of
from cardiac4d.cli.terminal import print_results, terminal_progress


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("cmr", help="reconstruct and measure the heart in a short-axis cine MRI")
    add_cine(parser)
    add_out(parser)
    parser.add_argument(
        "--series",
        help="the DICOM series to use, as `info` lists them, such as 7 or 7-16 (default: the short-axis stack)",
    )
    add_tracking(parser)
    add_device(parser)
    add_choices(parser)
    add_exports(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.cmr import run_cmr

    with terminal_progress() as progress:
        measurements = run_cmr(
            arguments.input,
            arguments.out,
            series=arguments.series,
            slices=arguments.slices,
            refine=arguments.refine,
            choices=choices_of(arguments),
            exports=arguments.exports,
            weights=arguments.weights,
            device=arguments.device,
            progress=progress,
        )
    print_results(measurements, arguments.out)
