"""A cine or a recording, played as a scanner would send it."""

import itertools
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from threading import Event

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.live.igtl import pack
from cardiac4d.live.protocol import SliceMessage

UNTIMED_RATE_HZ = 25
_ACCEPT_WAIT_S = 0.5  # Windows would not hear Ctrl-C in an endless wait


def cine_messages(
    cine: ImageSequence, slices: int, beats: int | None, rate_hz: float | None = None
) -> Iterator[SliceMessage]:
    """The slices that `cmr --slices` sees, one a message, stamped from 0.

    beats: None for ever. rate_hz: frames a second, in place of the cine's own times.
    """
    if rate_hz or cine.times_ms is None:
        times_s = np.arange(cine.frames) / (rate_hz or UNTIMED_RATE_HZ)
    else:
        times_s = (cine.times_ms - cine.times_ms[0]) / 1000
    beat_s = times_s[-1] + np.diff(times_s).mean()
    grids = {index: cine.index_to_lps.copy() for index in cine.middle_slices(slices)}
    for index, grid in grids.items():
        grid[:3, 3] += index * grid[:3, 2]
    return (
        SliceMessage(float(beat * beat_s + time_s), voxels[index, None], grid)
        for beat in itertools.islice(itertools.count(), beats)
        for time_s, voxels in zip(times_s, cine.voxels, strict=True)
        for index, grid in grids.items()
    )


def in_real_time(messages: Iterable[SliceMessage], stop: Event) -> Iterator[SliceMessage]:
    """Each message when its stamp, counted from now, falls due; and with the time of day for a stamp."""
    started_s, time_of_day_s = time.perf_counter(), time.time()
    for message in messages:
        if stop.wait(max(0, started_s + message.stamp_s - time.perf_counter())):
            return
        yield replace(message, stamp_s=time_of_day_s + message.stamp_s)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "failed").partition(" (")[0]
        raise Refusal(f"Port {port} of {host} cannot be opened ({cause}); choose another port or address.") from None


def serve(server: socket.socket, messages: Callable[[], Iterable[SliceMessage]]) -> None:
    """Play to a client, and return. If the client leaves before the end, start again for the next."""
    server.settimeout(_ACCEPT_WAIT_S)
    while True:
        with suppress(TimeoutError, ConnectionError), server.accept()[0] as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            index, stamp_s = 0, None
            for message in in_real_time(messages(), Event()):
                # A name for each slice of a frame, since most clients keep only the last message of a name.
                index, stamp_s = index + 1 if message.stamp_s == stamp_s else 0, message.stamp_s
                client.sendall(pack(message, f"Slice{index}"))
            # Closing with the client's messages unread would reset the connection, and lose the last frames.
            client.setblocking(False)
            with suppress(OSError):
                client.recv(2**24)
            return
