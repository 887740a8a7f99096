"""A frame's masks as movable outlines and signed distances, and the motion between two drawn frames."""

import numpy as np
from scipy import linalg, ndimage

from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.geometry.rasterise import fill_outlines
from cardiac4d.radial.tracking.splines import MODES, ImageStack, Splines

# The regions whose borders matter: the cavity, the wall, and both together.
INNER, MUSCLE, WHOLE = range(3)


def _regions(masks: np.ndarray) -> np.ndarray:
    return np.stack([masks == CAVITY, masks == WALL, masks > 0])


class Outline:
    """The corners between unlike pixels of (slices, rows, columns) masks.

    slices: (corners,). pixels: (corners, 2), as (column, row). borders: (regions, corners), which each lies on.
    """

    def __init__(self, masks: np.ndarray) -> None:
        padded = np.pad(_regions(masks), ((0, 0), (0, 0), (1, 1), (1, 1))).view(np.int8)
        width = padded.shape[3]
        # A corner has the number of the pixel above and left of it. Sides run clockwise on the screen.
        sides = []
        for region in padded.reshape(len(padded), -1):
            across, down = region[1:] - region[:-1], region[width:] - region[:-width]
            left, right, top, bottom = map(np.flatnonzero, (across > 0, across < 0, down > 0, down < 0))
            pairs = (left, left - width), (right - width, right), (top - 1, top), (bottom, bottom - 1)
            sides.append(np.concatenate(pairs, axis=1).T)
        corners = np.unique(np.concatenate(sides))
        self._sides = [np.searchsorted(corners, ends) for ends in sides]
        self.slices, rows, columns = np.unravel_index(corners, padded.shape[1:])
        self.pixels = np.stack([columns, rows], -1).astype(np.float32) - 0.5
        self.borders = np.zeros((len(sides), len(corners)), bool)
        for border, ends in zip(self.borders, self._sides, strict=True):
            border[ends] = True

    def fill(self, masks: np.ndarray, pixels: np.ndarray) -> None:
        """Paint blank masks with the outline, its corners moved to `pixels`."""
        for region, value in ((WHOLE, CAVITY), (MUSCLE, WALL)):
            ends = self._sides[region]
            fill_outlines(masks, value, self.slices[ends[:, 0]], pixels[ends])


class SignedDistances:
    """Pixels to each region's border in (slices, rows, columns) masks; negative inside."""

    def __init__(self, masks: np.ndarray) -> None:
        regions = _regions(masks).reshape(-1, *masks.shape[1:])
        distances = np.empty(regions.shape, np.float32)
        for distance, region in zip(distances, regions, strict=True):
            border = region & ~ndimage.binary_erosion(region)
            steps = ndimage.distance_transform_edt(~border)
            distance[:] = np.where(region, -0.5 - steps, steps - 0.5)
        self._slices = len(masks)
        self._maps = ImageStack(ndimage.gaussian_filter(distances, (0, 0.8, 0.8)))

    def at(self, regions: np.ndarray, slices: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(points,) distances, and (points, 2) outward directions."""
        return self._maps.sample(regions * self._slices + slices, pixels)

    def snap(self, outline: Outline, pixels: np.ndarray) -> np.ndarray:
        """The nearest places on these masks' borders to the outline's corners, which are at `pixels`."""
        regions = np.where(outline.borders[MUSCLE], MUSCLE, WHOLE)
        for _ in range(3):
            distances, outward = self.at(regions, outline.slices, pixels)
            pixels = pixels - distances[:, None] * outward / np.square(outward).sum(1, keepdims=True).clip(0.7)
        return pixels


_POINTS = 6000
_STIFFNESS = 1e-4
_STEPS = 12  # with the cavity and the outer border, and then as many with the wall, which is too thin to find from afar


class KeyMatcher:
    """outline, distances: of the reference frame."""

    def __init__(self, splines: Splines, outline: Outline, distances: SignedDistances) -> None:
        regions, corners = np.nonzero(outline.borders)
        chosen = np.random.default_rng(0).permutation(len(corners))[:_POINTS]
        self._regions, corners = regions[chosen], corners[chosen]
        self._tissue = splines.at(outline.slices[corners], outline.pixels[corners])
        self._here, outward = distances.at(self._regions, self._tissue.slices, self._tissue.pixels)
        self._length = splines.length
        self._outward = outward / self._length**2
        stiffness = _STIFFNESS * np.eye(3 * MODES)
        self._solver = linalg.cho_factor(self._tissue.curvature(outward / self._length) + stiffness)

    def match(self, distances: SignedDistances) -> np.ndarray:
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
