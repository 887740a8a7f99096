"""`cardiac4d demo`: both methods, on phantoms whose true values are known."""

import argparse
from pathlib import Path

from cardiac4d.cli.options import add_device, add_out
from cardiac4d.cli.terminal import print_results, terminal_progress

DRAWN_SLICES = (0, 6, 12, 18, 24, 30)


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("demo", help="analyse the built-in phantoms, and compare with their true values")
    add_out(parser)
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    _cmr(arguments.out / "cmr-phantom", arguments.out / "cmr", arguments.device)
    _echo(arguments.out / "echo-phantom", arguments.out / "echo")


def _cmr(cine: Path, out: Path, device: str | None) -> None:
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


def _echo(case: Path, out: Path) -> None:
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
