"""The time course of a heartbeat."""

import numpy as np

# (fraction of the beat, fraction of the stroke volume that is out of the ventricle)
_LANDMARKS = (
    (0.00, 0.00),  # end-diastole
    (0.35, 1.00),  # end-systole
    (0.38, 1.00),  # isovolumic relaxation
    (0.64, 0.24),  # early filling
    (0.80, 0.20),  # diastasis, and then the atrial kick
    (1.00, 0.00),
)


def contraction(frames: int, start_phase: float = 0.0) -> np.ndarray:
    """(frames,): the ejected fraction of the stroke volume, over one beat that starts `start_phase` after ED.

    However few the frames, the fullest is at exactly 0 and the emptiest at exactly 1.
    """
    phases, ejected = np.transpose(_LANDMARKS)
    position = np.interp((start_phase + np.arange(frames) / frames) % 1, phases, np.arange(len(phases)))
    eased = np.floor(position) + np.sin(position % 1 * np.pi / 2) ** 2
    curve = np.interp(eased, np.arange(len(phases)), ejected)
    return (curve - curve.min()) / (np.ptp(curve) or 1)
