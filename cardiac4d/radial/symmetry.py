"""The starting angle of the radial slices: the plane in which the heart best mirrors itself."""

import numpy as np


def correlation_map(pictures: np.ndarray) -> np.ndarray:
    """The correlation of every half-slice with every other, over a whole turn: (2 (slices - 1), 2 (slices - 1)).

    pictures: (slices, rows, columns), with the axis on the middle of an odd number of columns.
    """
    middle = pictures.shape[2] // 2
    halves = np.concatenate([pictures[:-1, :, middle:], pictures[:-1, :, middle::-1]]).astype(float)
    scanned = halves > 0
    # What is alike at every angle says nothing about a plane, and nor does the black beyond the scan.
    halves = (halves - halves.sum(0) / scanned.sum(0).clip(1)) * scanned
    rows = halves.reshape(len(halves), -1)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    return rows @ rows.T


def symmetry_angle(pictures: np.ndarray) -> float:
    """Radians from the first slice, within a quarter turn either way.

    A mirror at angle m pairs the half-slices at m + d and m - d, so it shows as a bright anti-diagonal of the map.
    """
    correlations = correlation_map(pictures)
    count = len(correlations)
    first, second = np.indices(correlations.shape)
    # Neighbours are alike whatever the anatomy, so each pair is judged against all pairs as far apart.
    apart = (first - second) % count
    excess = correlations - (np.bincount(apart.ravel(), correlations.ravel()) / count)[apart]
    diagonals = np.bincount(((first + second) % count).ravel(), excess.ravel())
    return float((diagonals.argmax() * np.pi / count + np.pi / 2) % np.pi - np.pi / 2)
