"""`cardiac4d replay`: play a cine or a recording as a scanner would."""

import argparse
import sys
from functools import partial
from pathlib import Path

from cardiac4d.cli.options import add_series, positive_integer
from cardiac4d.core.errors import Refusal
from cardiac4d.live.address import DEFAULT_PORT, LOOPBACK

BEATS = 10


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("replay", help="play a cine or a recording over OpenIGTLink, as a scanner would")
    parser.add_argument("cine", type=Path, metavar="CINE", help="a cine, as for `cmr`, or a recording")
    parser.add_argument("--port", type=_port, default=DEFAULT_PORT, metavar="P", help="(default: %(default)s)")
    parser.add_argument(
        "--host", default=LOOPBACK, help="the address to listen on (default: %(default)s, this computer only)"
    )
    cine = parser.add_argument_group("for a cine")
    cine.add_argument("--slices", type=positive_integer, metavar="N", help="send the middle N slices (default: 1)")
    cine.add_argument("--rate", type=positive_integer, metavar="HZ", help="frames a second (default: the cine's own)")
    add_series(cine)
    length = cine.add_mutually_exclusive_group()
    length.add_argument("--beats", type=positive_integer, metavar="N", help=f"then close (default: {BEATS})")
    length.add_argument("--loop", action="store_true", help="play until Ctrl-C")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.io.cine import read_cine
    from cardiac4d.live.recording import is_recording, recorded_shots, recorded_stack
    from cardiac4d.live.replay import UNTIMED_RATE_HZ, cine_shots, listen, serve

    if is_recording(arguments.cine):
        if any((arguments.slices, arguments.rate, arguments.series, arguments.beats, arguments.loop)):
            raise Refusal("A recording plays as it was received; leave out the options that are for a cine.")
        recorded_stack(arguments.cine)  # refuse a damaged one before anyone connects
        shots = partial(recorded_shots, arguments.cine)
    else:
        cine = read_cine(arguments.cine, arguments.series)
        beats = None if arguments.loop else arguments.beats or BEATS
        shots = partial(cine_shots, cine, arguments.slices or 1, beats, arguments.rate)
        shots()  # likewise too many slices
        if cine.times_ms is None and not arguments.rate:
            print(f"The cine has no times: it plays at {UNTIMED_RATE_HZ} Hz, not at its heart rate.", file=sys.stderr)
    with listen(arguments.host, arguments.port) as server:
        print(f"Waiting for a client on {arguments.host}:{server.getsockname()[1]}.", file=sys.stderr, flush=True)
        serve(server, shots)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"give a port from 1 to 65535, or 0 for any free one, not {text!r}")
    return int(text)
