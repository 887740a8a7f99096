"""`cardiac4d cmr`: a short-axis cine to a beating heart."""

import argparse
from pathlib import Path

from cardiac4d.cli.options import (
    add_choices,
    add_cine,
    add_device,
    add_exports,
    add_out,
    add_series,
    add_tracking,
    choices_of,
)
from cardiac4d.cli.process import start_loading_torch
from cardiac4d.cli.terminal import print_results, terminal_progress
from cardiac4d.core.errors import Refusal


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("cmr", help="reconstruct and measure the heart in a short-axis cine MRI")
    add_cine(parser)
    add_out(parser)
    add_series(parser)
    parser.add_argument(
        "--labels",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="labels to follow in place of the network's: NIfTI, NRRD, .seg.nrrd or an ACDC folder; may be repeated",
    )
    parser.add_argument(
        "--labels-frame",
        type=int,
        action="append",
        default=[],
        metavar="FRAME",
        help="the frame, counted from 0, of each --labels that holds only one",
    )
    add_tracking(parser)
    add_device(parser)
    add_choices(parser)
    add_exports(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.results.scene_writer import scene_process

    files, frames = arguments.labels, arguments.labels_frame
    if frames and not len(files) == len(frames) == len(set(frames)):
        raise Refusal("The labels and their frames do not pair up; give each --labels a --labels-frame of its own.")
    with scene_process() as scene:
        from cardiac4d.cmr import run_cmr  # while the scene's process starts on another core

        start_loading_torch()
        with terminal_progress() as progress:
            measurements = run_cmr(
                arguments.input,
                arguments.out,
                series=arguments.series,
                slices=arguments.slices,
                refine=arguments.refine,
                labels=dict(zip(frames, files, strict=True)) if frames else files,
                choices=choices_of(arguments),
                exports=arguments.exports,
                weights=arguments.weights,
                device=arguments.device,
                scene=scene,
                progress=progress,
            )
    print_results(measurements, arguments.out)
