"""What a sender and a receiver agree on: the address, and the content of a message."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cardiac4d.core.errors import Refusal

if TYPE_CHECKING:
    import numpy as np

DEFAULT_PORT = 18944  # OpenIGTLink's own
LOOPBACK = "127.0.0.1"


def parse_address(text: str) -> tuple[str, int]:
    """HOST:PORT, with an IPv6 host in square brackets."""
    match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
    if not match or not 0 < int(match[3]) < 2**16:
        raise Refusal(f"{text!r} is not an address; give a host and a port, such as {LOOPBACK}:{DEFAULT_PORT}.")
    return match[1] or match[2], int(match[3])


@dataclass(frozen=True)
class SliceMessage:
    """One or more parallel slices. The messages that share a time stamp are a frame.

    stamp_s: on the sender's clock.
    voxels: (slices, rows, columns). index_to_lps: (4, 4), from (column, row, slice, 1) to millimetres.
    """

    stamp_s: float
    voxels: "np.ndarray"
    index_to_lps: "np.ndarray"
