"""Which frames are end-diastole (ED) and end-systole (ES)."""

from dataclasses import replace

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.volume_curve import EF_TOLERANCE, LEAST_BEAT
from cardiac4d.geometry.mesh import enclosed_volume

_LEAST_DRAWN = 0.5  # of the curve's EF: tracking far beyond what is drawn understates it


def with_phases(heart: BeatingHeart, drawn: np.ndarray) -> BeatingHeart:
    """The heart with its ED and ES set, and its drawn frames. Those that it has already are kept.

    drawn: (frames,), which come from their own masks. These are preferred, because tracking is less exact.
    """
    cavity = heart.meshes["lv"]
    volumes = enclosed_volume(cavity.points, cavity.triangles)

    def extremes(frames: np.ndarray) -> tuple[int, int]:
        return int(frames[volumes[frames].argmax()]), int(frames[volumes[frames].argmin()])

    def ejected(ed: int, es: int) -> float:
        return 1 - volumes[es] / volumes[ed]

    largest, smallest = extremes(np.arange(heart.frames))
    most, ed_and_es = ejected(largest, smallest), extremes(np.flatnonzero(drawn))
    if most > LEAST_BEAT and ejected(*ed_and_es) < _LEAST_DRAWN * most:
        raise Refusal(
            "The drawn frames miss most of the beat; draw end-diastole and end-systole, which are near frames "
            f"{largest} and {smallest}, counting from 0."
        )
    if most - ejected(*ed_and_es) > EF_TOLERANCE:
        ed_and_es = largest, smallest
    ed = ed_and_es[0] if heart.ed_frame is None else heart.ed_frame
    es = ed_and_es[1] if heart.es_frame is None else heart.es_frame
    return replace(heart, ed_frame=ed, es_frame=es, drawn_frames=tuple(np.flatnonzero(drawn).tolist()))
