"""The left ventricle in sections across its long axis, which strain and wall thickness are both measured on."""

from dataclasses import dataclass

import numpy as np

from cardiac4d.core.heart import BeatingMesh
from cardiac4d.geometry.mesh import sections

# The cavity's length in each frame is split into 18 slabs, and cut through the middle of each. The last two are left
# out: there the wall lies almost in the plane, and a short-axis stack does not show it.
SLABS, LEVELS = 18, 16
MIDDLE = slice(4, 14)  # the levels from a quarter to three quarters of the length

_HALF_TURN = np.linspace(0, np.pi, 30, endpoint=False)
_WIDTH_DIRECTIONS = np.stack([np.cos(_HALF_TURN), np.sin(_HALF_TURN)])


def axes_about(long_axis: np.ndarray, sideways: np.ndarray | None = None) -> np.ndarray:
    """(3, 3), right-handed rows: as near to `sideways` as is square to the axis, a second across it, and the axis."""
    second = np.cross(long_axis, np.linalg.svd(long_axis[None])[2][1] if sideways is None else sideways)
    axes = np.stack([np.cross(second, long_axis), second, long_axis])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def along(axes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(3, points): the coordinates of (points, 3) on these axes."""
    return axes.astype(np.float32) @ points.astype(np.float32, copy=False).T


@dataclass(frozen=True)
class Cavity:
    """One frame's cavity on some axes, in millimetres.

    centres: (LEVELS, 2). girths: (LEVELS,), as a tape would measure them, so that roughness adds nothing.
    """

    base: float
    apex: float
    centres: np.ndarray
    girths: np.ndarray

    @classmethod
    def of(cls, mesh: BeatingMesh, frame: int, axes: np.ndarray) -> "Cavity":
        """Its centres and girths are NaN if it is in pieces."""
        x, y, z = along(axes, mesh.points[frame])
        cavity = cls(float(z.min()), float(z.max()), np.full((LEVELS, 2), np.nan), np.full(LEVELS, np.nan))
        level, segments = sections(np.column_stack([x, y, cavity.level(z)]), mesh.triangles, LEVELS)
        counts = np.bincount(level, minlength=LEVELS)
        if counts.all():
            starts = np.cumsum(counts) - counts
            reach = _WIDTH_DIRECTIONS.T @ segments[level.argsort(), 0].T
            high, low = np.maximum.reduceat(reach, starts, axis=1), np.minimum.reduceat(reach, starts, axis=1)
            # A convex outline is pi times as long as its mean width (Cauchy); its centre is Steiner's point.
            cavity.girths[:] = np.pi * (high - low).mean(axis=0)
            cavity.centres[:] = (_WIDTH_DIRECTIONS @ (high + low)).T / len(_HALF_TURN)
        return cavity

    @property
    def heights(self) -> np.ndarray:
        """(LEVELS,)."""
        return self.base + (np.arange(LEVELS) + 0.5) * (self.apex - self.base) / SLABS

    def level(self, heights: np.ndarray) -> np.ndarray:
        return (heights - self.base) * (SLABS / (self.apex - self.base)) - 0.5
