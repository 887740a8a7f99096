"""The motion that carries one drawn frame's masks onto another's."""

import numpy as np
from scipy import linalg

from cardiac4d.radial.tracking.outline import MUSCLE, Distances, Outline
from cardiac4d.radial.tracking.splines import MODES, Splines

_POINTS = 6000
_STIFFNESS = 1e-4
_STEPS = 12  # with the cavity and the outer border, and then as many with the wall, which is too thin to find from afar


class KeyMatcher:
    """outline, distances: of the reference frame."""

    def __init__(self, splines: Splines, outline: Outline, distances: Distances) -> None:
        regions, corners = np.nonzero(outline.borders)
        chosen = np.random.default_rng(0).permutation(len(corners))[:_POINTS]
        self._regions, corners = regions[chosen], corners[chosen]
        self._tissue = splines.at(outline.slices[corners], outline.pixels[corners])
        self._here, outward = distances.at(self._regions, self._tissue.slices, self._tissue.pixels)
        self._length = splines.length
        self._outward = outward / self._length**2
        stiffness = _STIFFNESS * np.eye(3 * MODES)
        self._solver = linalg.cho_factor(self._tissue.curvature(outward / self._length) + stiffness)

    def match(self, distances: Distances) -> np.ndarray:
        """(3, MODES): the coefficients that move the reference's borders onto these."""
        tissue, coefficients = self._tissue, np.zeros((3, MODES))
        for step in range(2 * _STEPS):
            gaps = distances.at(self._regions, tissue.slices, tissue.moved(coefficients))[0] - self._here
            if step < _STEPS:
                gaps[self._regions == MUSCLE] = 0
            else:  # an island, or a stretch that only one of the two has, must not drag the rest
                gaps /= np.hypot(1, gaps / (0.03 * self._length))
            slope = tissue.pull(gaps[:, None] * self._outward) + _STIFFNESS * coefficients
            coefficients -= linalg.cho_solve(self._solver, slope.ravel()).reshape(3, MODES)
        return coefficients
