"""`cardiac4d batch`: every study in a folder, and one table."""

import argparse
import sys
from pathlib import Path

from cardiac4d.cli.options import add_device, add_exports, add_ignore_masks, add_out, add_tracking, positive_integer
from cardiac4d.cli.terminal import terminal_progress
from cardiac4d.core.errors import Refusal
from cardiac4d.results.layout import COHORT


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("batch", help=f"analyse every MRI and echo study in a folder, and write {COHORT}")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="with a file or a folder for each study")
    add_out(parser)
    cluster = parser.add_mutually_exclusive_group()
    cluster.add_argument(
        "--scheduler", metavar="ADDRESS", help="a running Dask cluster to use, such as tcp://HOST:8786"
    )
    cluster.add_argument(
        "--workers", type=positive_integer, metavar="N", help="local processes (default: as cores and memory allow)"
    )
    add_device(parser)
    add_tracking(parser.add_argument_group("for MRI"))
    add_ignore_masks(parser.add_argument_group("for echo"))
    add_exports(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.batch.run import run_batch
    from cardiac4d.batch.study import Settings

    settings = Settings(
        slices=arguments.slices,
        refine=arguments.refine,
        weights=arguments.weights,
        ignore_masks=arguments.ignore_masks,
        exports=frozenset(arguments.exports),
        device=arguments.device,
    )
    with terminal_progress() as progress:
        outcomes = run_batch(
            arguments.folder,
            arguments.out,
            settings,
            scheduler=arguments.scheduler,
            workers=arguments.workers,
            progress=progress,
        ).values()
    table, done = arguments.out / COHORT, [outcome for outcome in outcomes if not outcome.reason]
    if not done:
        raise Refusal(f"No study could be analysed; {table} gives the reason for each.")
    resumed, warned = sum(outcome.resumed for outcome in done), sum(bool(outcome.warnings) for outcome in done)
    print(
        f"Analysed: {len(done)} (done before: {resumed}; with warnings: {warned}). Failed: {len(outcomes) - len(done)}."
    )
    print(f"The numbers, warnings and reasons are in {table}.", file=sys.stderr)
