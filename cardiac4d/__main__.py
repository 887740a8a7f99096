"""The process of `cardiac4d` and of `python -m cardiac4d`."""

import gc
import sys

from cardiac4d.cli.main import main


def run() -> int:
    # Full collections walk all that importing torch makes, during the import and again at exit, and free nothing.
    gc.set_threshold(700, 10, 1000)
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
