"""Where a sender listens."""

import re

from cardiac4d.core.errors import Refusal

DEFAULT_PORT = 18944  # OpenIGTLink's own
LOOPBACK = "127.0.0.1"


def parse_address(text: str) -> tuple[str, int]:
    """HOST:PORT, with an IPv6 host in square brackets."""
    match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
    if not match or not 0 < int(match[3]) < 2**16:
        raise Refusal(f"{text!r} is not an address; give a host and a port, such as {LOOPBACK}:{DEFAULT_PORT}.")
    return match[1] or match[2], int(match[3])
