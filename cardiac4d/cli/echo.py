"""`cardiac4d echo`: an echo to a beating ventricle."""

import argparse
from pathlib import Path

from cardiac4d.cli.options import (
    add_choices,
    add_echo_network,
    add_exports,
    add_ignore_masks,
    add_out,
    add_polish,
    choices_of,
)
from cardiac4d.cli.terminal import print_results, terminal_progress


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("echo", help="reconstruct and measure the left ventricle in a 4D echo")
    parser.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="a radial case or a 4D echo: NIfTI, NRRD, MetaImage, QLAB DICOM, a folder of volumes or a 4DView export",
    )
    add_out(parser)
    add_ignore_masks(parser)
    add_echo_network(parser)
    add_polish(parser)
    add_choices(parser)
    add_exports(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.results.scene_writer import scene_process

    with scene_process() as scene:
        from cardiac4d.echo import run_echo  # while the scene's process starts on another core

        with terminal_progress() as progress:
            measurements = run_echo(
                arguments.input,
                arguments.out,
                ignore_masks=arguments.ignore_masks,
                boxes_file=arguments.boxes,
                weights=arguments.weights,
                device=arguments.device,
                polish_steps=arguments.polish,
                choices=choices_of(arguments),
                exports=arguments.exports,
                scene=scene,
                progress=progress,
            )
    print_results(measurements, arguments.out)
