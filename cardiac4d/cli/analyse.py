"""The commands that write results: `cmr`, `echo`, `batch` and `demo`."""

import argparse
from pathlib import Path

from cardiac4d.cli.options import (
    Commands,
    add_choices,
    add_cine,
    add_device,
    add_echo_network,
    add_exports,
    add_ignore_masks,
    add_out,
    add_polish,
    add_series,
    add_tracking,
    choices_of,
    positive_integer,
)
from cardiac4d.cli.process import start_loading_torch
from cardiac4d.cli.terminal import print_results, say, terminal_progress
from cardiac4d.core.errors import Refusal
from cardiac4d.results.layout import COHORT


def add_cmr(commands: Commands) -> None:
    parser = commands.add_parser("cmr", help="reconstruct and measure the heart in a short-axis cine MRI")
    add_cine(parser)
    add_out(parser)
    add_series(parser)
    parser.add_argument(
        "--heart",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="a point inside the left ventricle, in LPS millimetres, in place of the search",
    )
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
    add_choices(parser, right_ventricle=True)
    add_exports(parser)
    parser.set_defaults(run=_cmr)


def _cmr(arguments: argparse.Namespace) -> None:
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
                heart=arguments.heart,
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


def add_echo(commands: Commands) -> None:
    parser = commands.add_parser("echo", help="reconstruct and measure the left ventricle in a 4D echo")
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
    add_choices(parser, right_ventricle=False)
    add_exports(parser, unlisted=("dicom",))
    parser.set_defaults(run=_echo)


def _echo(arguments: argparse.Namespace) -> None:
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


def add_batch(commands: Commands) -> None:
    parser = commands.add_parser("batch", help=f"analyse every MRI and echo study in a folder, and write {COHORT}")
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
    parser.set_defaults(run=_batch)


def _batch(arguments: argparse.Namespace) -> None:
    from cardiac4d.batch.run import run_batch
    from cardiac4d.batch.worker import BatchSettings

    settings = BatchSettings(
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
    say(f"The numbers, warnings and reasons are in {table}.")


DRAWN_SLICES = (0, 6, 12, 18, 24, 30)


def add_demo(commands: Commands) -> None:
    parser = commands.add_parser("demo", help="analyse the built-in phantoms, and compare with their true values")
    add_out(parser)
    add_device(parser)
    parser.set_defaults(run=_demo)


def _demo(arguments: argparse.Namespace) -> None:
    _demo_cmr(arguments.out / "cmr-phantom", arguments.out / "cmr", arguments.device)
    _demo_echo(arguments.out / "echo-phantom", arguments.out / "echo")


def _demo_cmr(cine: Path, out: Path, device: str | None) -> None:
    from cardiac4d.cmr import run_cmr
    from cardiac4d.io.dicom import write_dicom
    from cardiac4d.measurements.measure import measure
    from cardiac4d.phantom.cmr import cmr_phantom
    from cardiac4d.results.folder import results_folder

    with terminal_progress() as progress:
        progress(0, "Making the MRI phantom")
        with results_folder(cine) as staging:
            phantom = cmr_phantom()
            write_dicom(phantom.sequence, staging)
        truth = measure(phantom.heart)
        measurements = run_cmr(cine, out, device=device, truth=truth, progress=progress)
    print("Cine MRI of an adult")
    print_results(measurements, out, truth)


def _demo_echo(case: Path, out: Path) -> None:
    from cardiac4d.echo import run_echo
    from cardiac4d.io.feecho4d import write_case
    from cardiac4d.measurements.measure import measure
    from cardiac4d.phantom.echo import echo_phantom
    from cardiac4d.results.folder import results_folder

    with terminal_progress() as progress:
        progress(0, "Making the echo phantom")
        with results_folder(case) as staging:
            phantom = echo_phantom()
            truth = measure(phantom.heart)
            write_case(phantom.case(frames=(truth.ed_frame, truth.es_frame), slices=DRAWN_SLICES), staging)
        measurements = run_echo(case, out, truth=truth, progress=progress)
    print(f"\n4D echo of a fetus, drawn on {len(DRAWN_SLICES)} slices at end-diastole and end-systole")
    print_results(measurements, out, truth)
