"""Following the tissue through the images from a drawn frame, by pairwise and anchored matching (Eq. 2)."""

from collections.abc import Sequence

import numpy as np

from cardiac4d.radial.tracking.pictures import blurred
from cardiac4d.radial.tracking.splines import MODES, Tissue

# Coarse to fine: the blur in lengths of the ventricle and in radians, and the steps of matching.
_LEVELS = ((0.04, 0.12, 3), (0.018, 0.06, 5))
_PAIRWISE = 0.6  # Eq. 2's w, far from the drawn frame
_STIFFNESS = 0.05  # against motion that the masks do not show
_INERTIA = 0.05  # against any change from one frame to the next
_OUTLIER = 2.0  # in typical differences


class Follower:
    """images: (frames, slices, rows, columns). tissue: in and round the wall. length: the ventricle's, in pixels."""

    def __init__(self, images: np.ndarray, tissue: Tissue, length: float) -> None:
        self._tissue, self._slices = tissue, images.shape[1]
        self._levels = [blurred(images, blur * length, turn * self._slices / np.pi) for blur, turn, _ in _LEVELS]

    def follow(self, frames: Sequence[int], start: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """(frames, 3, MODES): the coefficients in each of the frames in turn. In the first they are `start`.

        expected: a motion that costs nothing, whatever its size. Where a shadow hides the wall, it follows that.
        """
        unit = expected.ravel() / (np.linalg.norm(expected) or 1)
        unexpected = np.eye(3 * MODES) - np.outer(unit, unit)
        anchors, inverses = [], []
        for level in range(len(_LEVELS)):
            values, slopes = self._look(level, frames[0], start)
            anchors.append(values)
            curvature = self._tissue.curvature(slopes) + (_STIFFNESS + _INERTIA) * unexpected
            inverses.append(np.linalg.inv(curvature + 0.1 * _INERTIA * np.eye(3 * MODES)))

        path, before = [start], list(anchors)
        for frame in frames[1:]:
            now = path[-1].copy()
            for level, (_, _, steps) in enumerate(_LEVELS):
                # To first order, matching this blend of pictures is blending the two motions that they would give.
                target = _PAIRWISE * before[level] + (1 - _PAIRWISE) * anchors[level]
                for _ in range(steps):
                    values, slopes = self._look(level, frame, now)
                    differences = values - target
                    differences /= np.hypot(1, differences / (_OUTLIER * np.abs(differences).mean() + 1e-6))
                    strain = unexpected @ (_STIFFNESS * (now - start) + _INERTIA * (now - path[-1])).ravel()
                    slope = self._tissue.pull(differences[:, None] * slopes).ravel() + strain
                    now -= (inverses[level] @ slope).reshape(3, MODES)
            before = [self._look(level, frame, now)[0] for level in range(len(_LEVELS))]
            path.append(now)
        return np.array(path)

    def _look(self, level: int, frame: int, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tissue's brightness and its slopes, freed of the frame's gain."""
        tissue = self._tissue
        values, slopes = self._levels[level].sample(frame * self._slices + tissue.slices, tissue.moved(coefficients))
        contrast = values.std() + 1
        return (values - values.mean()) / contrast, slopes / contrast
