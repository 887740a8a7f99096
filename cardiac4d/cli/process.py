"""Shortening the start and the end of a command's process, which are most of the wait for one study."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def run_quickly(command: Callable[[], int]) -> int:
    """Run a command that has the process to itself, and return its exit status."""
    gc.set_threshold(700, 1000, 1000)  # the older generations hold what importing torch makes, and free nothing
    if _has_glibc():  # it would hand each large tensor's pages back, and fault them in again for the next
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    status: int | None = None

    @atexit.register  # first, so that it runs after every library's own
    def leave_without_unloading() -> None:
        if status is not None:
            with suppress(OSError, AttributeError):  # a closed stream is left to Python
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)

    status = command()
    return status


def start_loading_torch() -> None:
    """Link torch's largest library on another core, for a command that reads its input before it imports torch.

    An import holds the interpreter's lock meanwhile, and a call through ctypes does not. If this fails, the import
    does the work.
    """
    if _has_glibc() and "torch" not in sys.modules and (spec := find_spec("torch")) and spec.origin:
        library = Path(spec.origin).parent / "lib" / "libtorch_cpu.so"
        Thread(target=ctypes.CDLL(None).dlopen, args=(bytes(library), sys.getdlopenflags())).start()


def _has_glibc() -> bool:
    return sys.platform == "linux" and platform.libc_ver()[0] == "glibc"
