"""`cardiac4d live`: move the heart with each frame of a real-time scan."""

import argparse
import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from cardiac4d.cli.options import add_device, add_out, add_series, add_weights
from cardiac4d.cli.terminal import print_results, terminal_line
from cardiac4d.live.address import parse_address
from cardiac4d.live.status import State, Status


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("live", help="move the heart with each frame from an OpenIGTLink server")
    parser.add_argument(
        "stack", type=Path, metavar="STACK", help="a short-axis cine, its end-diastolic frame alone, or a recording"
    )
    parser.add_argument("--connect", required=True, metavar="HOST:PORT", help="the server that sends the slices")
    add_out(parser)
    parser.add_argument("--reconnect", action="store_true", help="go on until Ctrl-C, whenever the sender is there")
    parser.add_argument("--record", type=Path, metavar="FILE", help="keep the stack and the slices, for `replay`")
    add_series(parser)
    add_weights(parser, "FILE")
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.live.stack import read_stack

    address = parse_address(arguments.connect)
    stack = read_stack(arguments.stack, arguments.series)
    print("Building the heart. Ctrl-C ends the run and writes its results.", file=sys.stderr)

    from cardiac4d.live.run import run_live  # only now, so that bad input is refused before torch loads
    from cardiac4d.tetheart.tracker import Tracker

    tracker = Tracker(arguments.weights, arguments.device)
    gc.freeze()  # or one collection would walk all of torch between two frames
    with _stopped_by_signals() as stop, terminal_line() as show:
        measurements, document = run_live(
            stack,
            address,
            arguments.out,
            tracker=tracker,
            stop=stop,
            reconnect=arguments.reconnect,
            record=arguments.record,
            watcher=lambda status: show(_line(status)),
        )
    counts = "{frames_received} frames, {frames_dropped} dropped, {whole_beats} whole beats".format_map(document)
    if measurements:
        print(f"{counts}; latency {document['latency_ms']['median']} ms (p95 {document['latency_ms']['p95']} ms)")
        print_results(measurements, arguments.out)
    else:
        print(counts)
        for warning in document["warnings"]:
            print(f"Warning: {warning}", file=sys.stderr)
        print(f"There is no ejection fraction. The volumes are in {arguments.out}.", file=sys.stderr)


def _line(status: Status) -> str:
    if status.state != State.LIVE:
        return f"NOT LIVE: {status.state}; {status.frames_received} frames"
    figures = (("LV EF {:.0f}%", status.lv_ef_percent), ("{:.0f} bpm", status.rate_bpm))
    known = [form.format(value) for form, value in (*figures, ("{:.0f} Hz", status.frames_per_second)) if value]
    return f"Live: {', '.join([*known, f'{status.frames_received} frames', f'{status.frames_dropped} dropped'])}"


@contextmanager
def _stopped_by_signals() -> Iterator[Event]:
    """Ctrl-C or a request to terminate ends the run, between frames. Another one does not cut the writing short."""
    stop = Event()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
