"""The commands, and how their failures reach the user."""

import argparse
import sys

from cardiac4d import __version__
from cardiac4d.cli import batch, benchmark, cmr, demo, echo, evaluate, info, live, replay, scale, segment, slice, train
from cardiac4d.core.errors import Refusal

# Each has `add_parser(subparsers)`, which sets the default `run` to a function of the parsed arguments.
# They import the engine inside `run`, so that `--help` answers at once.
COMMANDS = (demo, info, cmr, live, replay, scale, slice, segment, echo, batch, train, evaluate, benchmark)

INTERRUPTED = 130  # the shells' exit status for Ctrl-C


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cardiac4d",
        description="Turn cardiac images into a beating 3D heart and its measurements.",
        epilog="For research use, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(subparsers)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 1
    except OSError as error:
        print(_sentence(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    return 0


def _sentence(error: OSError) -> str:
    cause = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    return f"{cause}; check the path, its permissions and the free space on its disk."
