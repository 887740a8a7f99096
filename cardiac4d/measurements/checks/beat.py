"""Whether the volume curves are those of one whole heartbeat."""

from collections.abc import Iterator

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.core.volume_curve import beats_in, closes

_LARGEST_SWING = {"lv": 0.06, "rv": 0.12}  # against the beat, as a share of the largest volume
_LIKELY_EJECTION = (0.08, 0.9)
_FAINT_BEAT, _FLICKER_BEATS = 0.15, 1.8  # noise alone moves the volume by less, and seems to beat more often


def beat_doubts(measurements: Measurements) -> Iterator[Doubt]:
    curve = measurements.volumes_ml["lv"]
    ejection = np.ptp(curve) / curve.max()
    if ejection < _FAINT_BEAT and beats_in(curve) > _FLICKER_BEATS:
        raise Refusal(
            "The left ventricle's volume only flickers from frame to frame; give a sequence in which it beats."
        )
    if not _LIKELY_EJECTION[0] <= ejection <= _LIKELY_EJECTION[1]:
        yield Doubt(
            f"The left ventricle ejects {ejection:.0%} of its volume, which is rare; check the outlines.", ["lv", "myo"]
        )
    if not closes(curve):
        yield Doubt(
            "The volume curve does not return to its start, so the frames may miss end-diastole or end-systole."
        )
    for key in measurements.ventricles:
        swing, frame = _largest_swing(measurements.volumes_ml[key])
        if swing > _LARGEST_SWING[key]:
            yield Doubt(
                f"The {STRUCTURES[key].name.lower()}'s curve is jagged or holds several beats: it turns back by "
                f"{swing:.0%} of its volume at frame {frame}; check the outlines there.",
                ["lv", "myo"] if key == "lv" else [key],
            )


def _largest_swing(curve: np.ndarray) -> tuple[float, int]:
    """The most that the volume rises while emptying or falls while filling, over its largest, and the frame."""
    frames = np.roll(np.arange(len(curve)), -curve.argmax())
    emptying, filling = np.split(curve[frames], [curve[frames].argmin()])
    swings = np.concatenate([emptying - np.minimum.accumulate(emptying), np.maximum.accumulate(filling) - filling])
    return float(swings.max() / curve.max()), int(frames[swings.argmax()])
