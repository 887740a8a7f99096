"""What passes between the worker and the application during a live run, as JSON. It needs only numpy."""

import base64
import io
from dataclasses import asdict, dataclass, replace

import numpy as np

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.structures import VENTRICULAR
from cardiac4d.live.protocol import SliceMessage
from cardiac4d.live.status import StreamState, StreamStatus
from cardiac4d.slicer_app.worker import Message

SHOWN_SLICES = 3
OLDEST_SHOWN_S = 1.0


@dataclass(frozen=True)
class Update:
    """The newest frame, and how the run stands. Before the first frame, all but the status are empty.

    arrived_s: the time of day at which the frame came.
    slices: its images, one a message. points: (vertices, 3), LPS, by structure; empty where they miss the heart.
    curve: (moments, 3): seconds before this frame, LV and RV in ml; NaN where nothing is known.
    """

    status: StreamStatus
    arrived_s: float
    slices: list[SliceMessage]
    points: dict[str, np.ndarray]
    curve: np.ndarray

    def status_at(self, time_of_day_s: float) -> StreamStatus:
        """Whatever the worker said last, an old frame is not live: the worker itself may have stalled."""
        if self.status.state == StreamState.LIVE and time_of_day_s - self.arrived_s > OLDEST_SHOWN_S:
            return self.status.without_figures(StreamState.BEHIND)
        return self.status


def pack_update(update: Update) -> Message:
    return {
        "status": asdict(update.status),
        "arrived_s": update.arrived_s,
        "slices": [pack_slices(sent) for sent in update.slices],
        "points": {key: _text(points) for key, points in update.points.items()},
        "curve": _text(update.curve),
    }


def unpack_update(packed: Message) -> Update:
    return Update(
        replace(StreamStatus(**packed["status"]), state=StreamState(packed["status"]["state"])),
        packed["arrived_s"],
        [unpack_slices(sent) for sent in packed["slices"]],
        {key: _array(text) for key, text in packed["points"].items()},
        _array(packed["curve"]),
    )


def pack_slices(sent: SliceMessage) -> Message:
    return {"stamp_s": sent.stamp_s, "voxels": _text(sent.voxels), "index_to_lps": sent.index_to_lps.tolist()}


def unpack_slices(packed: Message) -> SliceMessage:
    return SliceMessage(packed["stamp_s"], _array(packed["voxels"]), np.array(packed["index_to_lps"]))


def pack_heart(heart: BeatingHeart) -> Message:
    meshes = {key: [_text(mesh.points), _text(mesh.triangles)] for key, mesh in heart.meshes.items()}
    return {**meshes, "long_axis": heart.long_axis.tolist(), "warnings": heart.warnings}


def unpack_heart(packed: Message) -> BeatingHeart:
    meshes = {key: BeatingMesh(*map(_array, packed[key])) for key in VENTRICULAR}
    return BeatingHeart(meshes, np.array(packed["long_axis"]), warnings=tuple(packed["warnings"]))


def _text(array: np.ndarray) -> str:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return base64.b64encode(file.getbuffer()).decode()


def _array(text: str) -> np.ndarray:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
