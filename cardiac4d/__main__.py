"""The process of `cardiac4d` and of `python -m cardiac4d`."""

import sys

from cardiac4d.cli.main import main
from cardiac4d.cli.process import run_quickly


def run() -> int:
    return run_quickly(main)


if __name__ == "__main__":
    sys.exit(run())
