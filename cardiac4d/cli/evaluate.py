"""`cardiac4d evaluate`: the accuracy figures of the docs."""

import argparse
import json
from pathlib import Path

from cardiac4d.cli.options import add_device, add_polish, add_tracking, positive_integer
from cardiac4d.cli.terminal import terminal_progress
from cardiac4d.cli.trials import TRIALS, accuracy
from cardiac4d.core.errors import Refusal

_OWN_OPTIONS = ("live", "baselines", "echo-network")


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "evaluate",
        help="measure either method's accuracy on labelled studies, as JSON",
        epilog="trials:\n" + "\n".join(f"  {name:14}{trial.__doc__}" for name, trial in TRIALS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "data",
        type=Path,
        nargs="*",
        metavar="DATA",
        help="folders of ACDC, M&Ms, M&Ms-2 or Sunnybrook studies; or CAMUS, or labelled echo",
    )
    parser.add_argument("--echo-phantoms", type=positive_integer, nargs="+", metavar="SEED", help="in place of DATA")
    parser.add_argument(
        "--trial", action="append", default=[], choices=TRIALS, metavar="NAME", help="one of those below"
    )
    for name in _OWN_OPTIONS:
        parser.add_argument(f"--{name}", dest="trial", action="append_const", const=name, help=f"--trial {name}")
    parser.add_argument("--all", action="store_true", help="take every MRI study, not only the validation split")
    add_tracking(parser)
    add_polish(parser)
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if len(arguments.trial) > 1:
        raise Refusal(f"{' and '.join(arguments.trial)} are separate trials; run one at a time.")
    if arguments.data and arguments.echo_phantoms:
        raise Refusal("The phantoms stand in for DATA; leave out one or the other.")
    if arguments.polish and (arguments.trial or arguments.echo_phantoms):
        raise Refusal("--polish is scored only on a radial case, with no trial; leave it out.")
    if (arguments.slices or not arguments.refine) and arguments.trial not in ([], ["baselines"]):
        raise Refusal(f"--slices and --no-refine do not bear on the trial {arguments.trial[0]}; leave them out.")
    trial = TRIALS[arguments.trial[0]] if arguments.trial else accuracy
    with terminal_progress() as progress:
        figures = trial(arguments, progress)
    print(json.dumps(figures, indent=2))
