"""`cardiac4d demo`: the whole path on a phantom whose true values are known."""

import argparse

from cardiac4d.cli.options import add_device, add_out
from cardiac4d.cli.terminal import print_results, terminal_progress


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("demo", help="analyse the built-in phantom, and compare with its true values")
    add_out(parser)
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.cmr import run_cmr
    from cardiac4d.function.measure import measure
    from cardiac4d.io.dicom import write_dicom
    from cardiac4d.phantom.cmr import cmr_phantom
    from cardiac4d.results.folder import results_folder

    cine, out = arguments.out / "cmr-phantom", arguments.out / "cmr"
    with terminal_progress() as progress:
        progress(0, "Making the phantom")
        with results_folder(cine) as staging:
            phantom = cmr_phantom()
            write_dicom(phantom.sequence, staging)
        truth = measure(phantom.heart)
        measurements = run_cmr(cine, out, device=arguments.device, truth=truth, progress=progress)
    print_results(measurements, out, truth)
