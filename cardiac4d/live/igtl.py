"""OpenIGTLink bytes to messages and back. pyigtl packs and unpacks; finding and checking them is done here."""

import re
from collections.abc import Iterator

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.live.protocol import SliceMessage

try:
    import pyigtl
    from fastcrc import crc64  # pyigtl checks no CRC, and its own is 200 times slower if built without a compiler
except ImportError as error:
    raise Refusal(f"OpenIGTLink needs {error.name}; install Cardiac4D with its extra `all`.") from None

MAX_BODY_BYTES = 32 * 2**20

_FLIP = np.array([[-1], [-1], [1], [1]])  # a matrix's rows, between LPS and RAS
_HEADER_BYTES = pyigtl.MessageBase.IGTL_HEADER_SIZE
_SIZE, _CRC = slice(42, 50), slice(50, 58)
_START_BYTES = 14  # the header's version and the message's type
_ANY_START = re.compile(rb"\x00[\x01-\x03]\w+\x00*")
_IMAGE_START = re.compile(rb"\x00[\x01-\x03]IMAGE\x00{7}")


def pack(message: SliceMessage, device_name: str) -> bytes:
    """In RAS, which is what Slicer takes any matrix for."""
    voxels = message.voxels
    if voxels.dtype not in pyigtl.ImageMessage.scalar_types.values():
        voxels = voxels.astype(np.float32)
    return pyigtl.ImageMessage(voxels, _FLIP * message.index_to_lps, "ras", message.stamp_s, device_name).pack()


class MessageReader:
    """One connection's messages, however the bytes are cut up. Types other than IMAGE are passed over.

    After garbage it looks for the start of the next IMAGE. One that starts inside another message shows that the
    other was cut short, so a false length never holds the stream up.
    """

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._searched = 1  # no IMAGE starts between the first byte and this one
        self._lost = False

    @property
    def in_mid_message(self) -> bool:
        return bool(self._bytes) and not self._lost

    def read(self, chunk: bytes) -> Iterator[SliceMessage | None]:
        """The messages that this chunk completes, and None for each malformed message or stretch of garbage."""
        self._bytes += chunk
        while len(self._bytes) >= _HEADER_BYTES:
            is_image = bool(_IMAGE_START.match(self._bytes))
            size = int.from_bytes(self._bytes[_SIZE], "big")
            if is_image:
                self._lost = False
            if self._lost or size > MAX_BODY_BYTES or not _ANY_START.fullmatch(self._bytes, 0, _START_BYTES):
                if not self._lost:
                    yield None
                self._lost = True
                self._discard(self._next_image(len(self._bytes)) or len(self._bytes) - _START_BYTES)
            elif start := self._next_image(_HEADER_BYTES + size):
                self._discard(start)
                yield None
            elif len(self._bytes) >= _HEADER_BYTES + size:
                packed = bytes(self._bytes[: _HEADER_BYTES + size])
                self._discard(len(packed))
                if is_image:
                    yield _unpack(packed[:_HEADER_BYTES], packed[_HEADER_BYTES:])
            else:
                return

    def _next_image(self, before: int) -> int | None:
        end = min(len(self._bytes), before + _START_BYTES - 1)
        # Looking for the word first is far quicker, since the pattern begins with a zero and so do most pixels.
        while (word := self._bytes.find(b"IMAGE", self._searched + 2, end)) >= 0:
            if _IMAGE_START.match(self._bytes, word - 2, end):
                return word - 2
            if word - 2 + _START_BYTES > end:
                return None
            self._searched = word
        self._searched = max(self._searched, end - _START_BYTES)
        return None

    def _discard(self, count: int) -> None:
        del self._bytes[:count]
        self._searched = 1


def _unpack(header: bytes, body: bytes) -> SliceMessage | None:
    if int.from_bytes(header[_CRC], "big") not in (0, crc64.ecma_182(body)):  # zero from a sender that computes none
        return None
    message = pyigtl.ImageMessage()
    try:
        with np.errstate(invalid="ignore"):
            message.unpack(message.parse_header(header), body)
    except Exception:  # pyigtl validates nothing, so a bad body raises whatever it happens to
        return None
    flip = _FLIP if message.world_coordinate_system == "ras" else 1
    return SliceMessage(message.timestamp, message.image, flip * message.ijk_to_world_matrix)
