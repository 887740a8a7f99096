"""The MRI phantom's strains and wall thickness from its formulae, with no mesh."""

import numpy as np
from scipy.spatial import KDTree

from cardiac4d.phantom.ventricles import Cup, Ventricles

_ANGLES = np.radians(np.arange(1.5, 360, 3))
_MEASURED = 8 / 9  # of the cavity's length


def thickness_mm(heart: Ventricles) -> np.ndarray:
    """(17,): the mean distance from each AHA segment's inner surface to the nearest point of the outer."""
    levels, degrees = np.meshgrid(np.arange(0.5, 72) / 72 * _MEASURED, np.degrees(_ANGLES), indexing="ij")
    distances = _distances_out(heart, levels[:, 0])
    basal, mid = levels < 1 / 3, levels < 2 / 3
    segment = np.where(mid, (degrees - 60) % 360 // 60 + 6 * ~basal, (degrees - 45) % 360 // 90 + 12)
    return np.array([*(distances[segment == n].mean() for n in range(16)), heart.wall.apex - heart.cavity.apex])


def lengths_mm(heart: Ventricles) -> dict[str, float]:
    """The outer wall from base to apex; and, over the middle half, the cavity's girth and the wall's thickness."""
    middle = np.linspace(0.25, 0.75, 51)
    meridians, rings = _surface(heart.wall, np.sin(np.linspace(0, np.pi / 2, 200))), _surface(heart.cavity, middle)
    return {
        "longitudinal": np.linalg.norm(np.diff(meridians, axis=0), axis=-1).sum(axis=0).mean(),
        "circumferential": np.linalg.norm(rings - np.roll(rings, 1, axis=1), axis=-1).sum(axis=1).mean(),
        "radial": _distances_out(heart, middle).mean(),
    }


def _distances_out(heart: Ventricles, levels: np.ndarray) -> np.ndarray:
    outer = _surface(heart.wall, np.linspace(0, 1, 300)).reshape(-1, 3)
    return KDTree(outer).query(_surface(heart.cavity, levels))[0]


def _surface(cup: Cup, levels: np.ndarray) -> np.ndarray:
    """(levels, angles, 3)."""
    z = cup.base + levels[:, None] * (cup.apex - cup.base)
    radius = cup.radii(z, _ANGLES)
    return np.stack(np.broadcast_arrays(radius * np.cos(_ANGLES), radius * np.sin(_ANGLES), z), axis=-1)
