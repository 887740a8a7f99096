"""From what the images show between drawn frames to one smooth, closed beat that passes through them all."""

from dataclasses import dataclass

import numpy as np

_HARMONICS = 9.0  # the Fourier term that is halved
_FAINT = 0.015  # a change of size that is within the matching's error


@dataclass(frozen=True)
class Stretch:
    """The frames from one drawn frame to the next, both included, round the end of the beat if need be.

    runs: the coefficients in those frames as followed from the first and from the last, (2, frames, 3, MODES).
    """

    frames: np.ndarray
    runs: np.ndarray

    @property
    def ends(self) -> np.ndarray:
        """(2, 3, MODES): the coefficients that the masks give."""
        return np.stack([self.runs[0, 0], self.runs[1, -1]])


def trust(stretches: list[Stretch], swelling: np.ndarray) -> float:
    """From 0 to 1: whether the images show the beat that the masks do.

    swelling: (3, MODES), the ventricle's relative growth in size for each coefficient.
    """
    drawn = np.array([np.sum((stretch.ends[1] - stretch.ends[0]) * swelling) for stretch in stretches])
    seen = np.array([((stretch.runs[:, -1] - stretch.runs[:, 0]) * swelling).sum((1, 2)) for stretch in stretches])
    if np.abs(drawn).max() < 2 * _FAINT:
        return 1.0
    return float(np.interp(drawn @ seen.mean(1) / (drawn @ drawn), (0.1, 0.3), (0, 1)))


def beat(stretches: list[Stretch], swelling: np.ndarray, trusted: float) -> tuple[np.ndarray, np.ndarray]:
    """Every frame as shares of the drawn ones, (frames, drawn frames), and its other motion, (frames, 3, MODES)."""
    keys = np.array([stretch.frames[0] for stretch in stretches])
    frames = sum(len(stretch.frames) - 1 for stretch in stretches)
    shares, rest = np.zeros((frames, len(keys))), np.zeros((frames, *swelling.shape))
    for index, stretch in enumerate(stretches):
        share, rest[stretch.frames] = _through(stretch, swelling, trusted)
        shares[stretch.frames[:-1], index] += 1 - share[:-1]
        shares[stretch.frames[:-1], (index + 1) % len(keys)] += share[:-1]
    return _smooth_cycle(shares, keys).astype(np.float32), _smooth_cycle(rest, keys)


def _through(stretch: Stretch, swelling: np.ndarray, trusted: float) -> tuple[np.ndarray, np.ndarray]:
    """How far each frame is from the first mask to the last, (frames,), and its other motion, (frames, 3, MODES).

    Both are taken from the images' own account of the two ends. So a border that is drawn off the edge that the
    images show, or motion that a shadow hides, does not make the tracked masks jump at a drawn frame.
    """
    time = np.linspace(0, 1, len(stretch.frames))
    eased = np.sin(time * np.pi / 2) ** 2
    moved = stretch.runs - stretch.runs[:, :1]
    sizes = (moved * swelling).sum((2, 3))
    shares = (sizes * sizes[:, -1:] + _FAINT**2 * eased) / (sizes[:, -1:] ** 2 + _FAINT**2)
    rest = moved - shares[..., None, None] * moved[:, -1:]
    nearness = np.stack([0.8 - 0.6 * time, 0.2 + 0.6 * time])
    share = trusted * (nearness * shares).sum(0) + (1 - trusted) * eased
    return share, trusted * (nearness[..., None, None] * rest).sum(0)


def _smooth_cycle(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The nearest smooth Fourier series to (frames, ...) that keeps its values in the frames `keys`."""
    frames = len(values)
    gains = 1 / (1 + (np.arange(frames // 2 + 1) / _HARMONICS) ** 4)
    smoother = np.fft.irfft(gains[:, None] * np.fft.rfft(np.eye(frames), axis=0), frames, axis=0)
    lost = np.eye(frames)[keys] - smoother[keys]
    smoother += smoother[:, keys] @ np.linalg.solve(smoother[np.ix_(keys, keys)], lost)
    return np.tensordot(smoother, values, 1)
