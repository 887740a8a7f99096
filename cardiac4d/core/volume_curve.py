"""What a ventricle's (frames,) volume curve says about the beat: whether it is whole, how long it is, and its rates."""

import numpy as np

LEAST_BEAT = 0.02  # of the EDV: less than any living heart ejects
EF_TOLERANCE = 0.015  # what the curve's extremes may add unremarked to the EF of drawn frames
LEAST_FRAMES = 12  # with fewer, one step is longer than the peak of a rate
_LARGEST_JUMP = 1.25  # from the last frame back to the first, over the largest step between any others
_LARGEST_LAG = 0.2  # of the beat, between the ventricles: more than a bundle branch block gives
_SPIKE = 1.5  # largest volumes a beat: no ventricle turns back as fast, so the frame is wrongly contoured


def closes(frames: np.ndarray) -> bool:
    """Whether (frames,) volumes, or (frames, ...) images, return to their start, as those of a whole beat do."""
    steps = steps_between(frames)
    return bool(steps[-1] <= _LARGEST_JUMP * steps[:-1].max())


def steps_between(frames: np.ndarray) -> np.ndarray:
    """(frames,): how far each of (frames, ...) is from the next, and the last from the first."""
    return np.linalg.norm((np.roll(frames, -1, 0) - frames).reshape(len(frames), -1), axis=1)


def beats_in(volumes: np.ndarray) -> float:
    """How many times the curve crosses its range and comes back: 1 for one clean beat."""
    return float(np.abs(volumes - np.roll(volumes, 1)).sum() / (2 * np.ptp(volumes)))


def spans_one_beat(volumes_ml: np.ndarray) -> bool:
    """Whether a (frames,) curve falls once, rises once and returns to its start."""
    return closes(volumes_ml) and ejections_in(volumes_ml) == 1


def ejections_in(volumes_ml: np.ndarray) -> int:
    """How many times a (frames,) curve goes from nearly full to nearly empty, if it is played in a loop."""
    fullness = (volumes_ml - volumes_ml.min()) / np.ptp(volumes_ml)
    full = fullness[np.abs(fullness - 0.5) > 0.2] > 0.5
    return int(np.count_nonzero(full != np.roll(full, 1))) // 2


def beat_of_frames_ms(volumes_ml: np.ndarray, times_ms: np.ndarray | None) -> float | None:
    """The time that the frames fill, if that is one beat."""
    if times_ms is None or len(times_ms) < LEAST_FRAMES or not spans_one_beat(volumes_ml):
        return None
    return float(np.diff(times_ms).mean() * len(times_ms))


def peak_rates_ml_per_s(
    volumes_ml: np.ndarray, times_ms: np.ndarray | None, ed_frame: int, es_frame: int
) -> tuple[float | None, float | None]:
    """The steepest fall between two frames from ED to ES, and the steepest rise from ES to ED; None if not seen."""
    frames = len(volumes_ml)
    if times_ms is None or frames < LEAST_FRAMES:
        return None, None
    rates = 1000 * np.diff(volumes_ml) / np.diff(times_ms)
    ejecting = (np.arange(frames - 1) - ed_frame) % frames < (es_frame - ed_frame) % frames
    # Frames that are not one whole beat show only the phase that lies between ED and ES.
    whole = spans_one_beat(volumes_ml)
    ejection = -rates[ejecting].min(initial=0) if whole or ed_frame < es_frame else 0
    filling = rates[~ejecting].max(initial=0) if whole or es_frame < ed_frame else 0
    return float(ejection) or None, float(filling) or None


def own_frames(volumes: np.ndarray, ed_frame: int, es_frame: int) -> tuple[int, int]:
    """A second ventricle's ED and ES: its largest and smallest volume near the first one's, spikes aside."""
    frames = len(volumes)
    steady = np.median([np.roll(volumes, step) for step in (-1, 0, 1)], axis=0)
    sound = np.abs(volumes - steady) <= _SPIKE / frames * volumes.max()
    reach = max(1, round(_LARGEST_LAG * frames))

    def extreme(frame: int, sign: int) -> int:
        near = [(frame + step) % frames for step in sorted(range(-reach, reach + 1), key=abs)]
        return max(near, key=lambda other: (sound[other], sign * volumes[other]))

    return extreme(ed_frame, 1), extreme(es_frame, -1)
