"""`cardiac4d benchmark`: the speed figures of the docs."""

import argparse
import json
from pathlib import Path

from cardiac4d.cli.options import add_device, positive_integer
from cardiac4d.cli.terminal import terminal_progress
from cardiac4d.core.errors import Refusal


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("benchmark", help="time either method beside its usual alternatives, as JSON")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("input", type=Path, nargs="?", metavar="INPUT", help="a cine MRI, or a radial echo case")
    source.add_argument("--echo-phantom", action="store_true", help="a 40-frame phantom with all its masks instead")
    source.add_argument("--echo-network", action="store_true", help="SCOPE-Net beside one of the paper's size instead")
    source.add_argument("--features", action="store_true", help="every feature on small and large phantoms instead")
    source.add_argument("--batch", type=Path, metavar="FOLDER", help="batch beside cmr on each of these cines instead")
    parser.add_argument(
        "--live", action="store_true", help="a 30 Hz stream of the cine's middle slice, beside one demons registration"
    )
    parser.add_argument(
        "--runs", type=positive_integer, default=3, help="runs to take the median of (default: %(default)s)"
    )
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.io.feecho4d import is_case

    if arguments.live and not arguments.input:
        raise Refusal("--live plays a cine, and none was given; give one as INPUT.")
    with terminal_progress() as progress:
        if arguments.features:
            from cardiac4d.evaluation.features import benchmark_features

            figures = benchmark_features(arguments.runs, arguments.device, progress)
        elif arguments.batch:
            from cardiac4d.evaluation.batch_speed import benchmark_batch

            figures = benchmark_batch(arguments.batch, arguments.device, progress)
        elif arguments.live:
            from cardiac4d.evaluation.live_speed import benchmark_live

            figures = benchmark_live(arguments.input, arguments.runs, arguments.device, progress)
        elif arguments.echo_network:
            from cardiac4d.evaluation.scope_speed import benchmark_network

            figures = benchmark_network(arguments.runs, arguments.device, progress)
        elif arguments.echo_phantom:
            from cardiac4d.evaluation.echo_speed import benchmark_phantom

            figures = benchmark_phantom(arguments.runs, progress)
        elif is_case(arguments.input):
            from cardiac4d.evaluation.echo_speed import benchmark_echo

            figures = benchmark_echo(arguments.input, arguments.runs, progress)
        else:
            from cardiac4d.evaluation.cmr_speed import benchmark_cmr

            figures = benchmark_cmr(arguments.input, arguments.runs, arguments.device, progress)
    print(json.dumps(figures, indent=2))
