"""The beating heart: what both methods end in, and what is measured, saved and shown."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class BeatingMesh:
    """A closed, outward-facing surface with one connectivity and a position for each frame.

    points: (frames, vertices, 3), LPS millimetres.
    triangles: (triangles, 3), vertex indices, anticlockwise seen from outside.
    """

    points: np.ndarray
    triangles: np.ndarray


@dataclass(frozen=True)
class BeatingHeart:
    """Meshes by structure: "lv" (the cavity), "myo" (its wall) and, for MRI, "rv".

    long_axis: (3,), LPS unit vector from the base towards the apex.
    times_ms: (frames,), or None where the input has no true times.
    ed_frame, es_frame: set where the input or the method fixes them; None leaves them to the LV's volume curve.
    from_short_axis: the heart was seen only across its axis, so its length is known only to a slice.
    """

    meshes: dict[str, BeatingMesh]
    long_axis: np.ndarray
    times_ms: np.ndarray | None = None
    ed_frame: int | None = None
    es_frame: int | None = None
    warnings: tuple[str, ...] = ()
    from_short_axis: bool = False

    @property
    def frames(self) -> int:
        return self.meshes["lv"].points.shape[0]
