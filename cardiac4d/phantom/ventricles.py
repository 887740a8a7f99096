"""The phantom's two ventricles at one moment: the shapes behind both its meshes and its pictures.

Heart space is in millimetres for a heart of average size. z runs along the LV's axis, from the base at ED (0) towards
the apex; x runs from the septum to the lateral wall, and y towards the anterior wall. Angles run from x towards y.
"""

from dataclasses import dataclass

import numpy as np

from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.phantom.loft import Surface, loft

CAVITY_LENGTH = 90.0
WALL_APEX = 97.0
RV_APEX = 80.0
_LV_EDV, _WALL_VOLUME, _RV_EDV = 140e3, 118e3, 150e3  # mm3
_WIDEST = 0.27  # where the LV is widest, as a fraction of the way from its base to its apex
_RINGS, _AROUND = 24, 48
_LEVELS = np.sin(np.linspace(0, np.pi / 2, _RINGS + 1))[:-1, None]  # rings crowd towards the curved apex
_TURN = np.arange(_AROUND) * 2 * np.pi / _AROUND


@dataclass(frozen=True)
class Cup:
    """A truncated, slightly oval ellipsoid around the z axis, open at the base."""

    base: float
    apex: float
    radius: float

    @classmethod
    def holding(cls, volume_mm3: float, base: float, apex: float) -> "Cup":
        return cls(base, apex, float(volume_mm3 / enclosed_volume(*cls(base, apex, 1.0).surface())) ** 0.5)

    def level(self, z: np.ndarray) -> np.ndarray:
        """0 at the base and 1 at the apex."""
        return (z - self.base) / (self.apex - self.base)

    def radii(self, z: np.ndarray, angle: np.ndarray) -> np.ndarray:
        taper = np.sqrt(np.maximum(1 - ((self.level(z) - _WIDEST) / (1 - _WIDEST)) ** 2, 0))
        return self.radius * taper * (1 - 0.035 * np.cos(2 * angle) + 0.012 * np.sin(3 * angle))

    def rings(self) -> np.ndarray:
        """(rings, around, 3), from the base to just short of the apex."""
        z = self.base + _LEVELS * (self.apex - self.base)
        return _cartesian(self.radii(z, _TURN), _TURN, z)

    def surface(self) -> Surface:
        return loft(self.rings(), first=(0, 0, self.base), last=(0, 0, self.apex))


@dataclass(frozen=True)
class Crescent:
    """The RV's cavity, which lies on the LV's outer wall and reaches at most about `depth` out from it."""

    septum: Cup
    depth: float

    @classmethod
    def holding(cls, volume_mm3: float, septum: Cup) -> "Crescent":
        depths = [20.0, 30.0, 40.0]  # the volume is quadratic in the depth
        excess = [enclosed_volume(*cls(septum, depth).surface()) - volume_mm3 for depth in depths]
        return cls(septum, float(np.roots(np.polyfit(depths, excess, 2)).max()))

    def level(self, z: np.ndarray) -> np.ndarray:
        return (z - self.septum.base) / (RV_APEX - self.septum.base)

    def span(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The angle of the crescent's middle, and from there to either horn."""
        level = self.level(z).clip(0, 1)
        return np.pi - 0.08 + 0.2 * level, 1.25 * (1 - 0.25 * level) * (1 - level**6) ** 0.25 + 1e-3

    def depths(self, z: np.ndarray, across: np.ndarray) -> np.ndarray:
        """From the septum to the free wall. `across` is -1 at the anterior horn and 1 at the inferior."""
        level = self.level(z).clip(0, 1)
        bulge = np.maximum(1 - across**2, 0) ** 0.6 * (1 + 0.3 * across + 0.45 * across**2)
        return self.depth * (1 - level**2) ** 0.6 * bulge

    def surface(self) -> Surface:
        """Each ring runs along the free wall, and back along the septum."""
        z = self.septum.base + _LEVELS * (RV_APEX - self.septum.base)
        across = -np.cos(_TURN)
        middle, half = self.span(z)
        angle = middle + half * across
        rings = _cartesian(self.septum.radii(z, angle) + self.depths(z, across) * (np.pi > _TURN), angle, z)
        return loft(rings, first=None, last=(*rings[-1, :, :2].mean(0), RV_APEX))


@dataclass(frozen=True)
class Ventricles:
    """cavity, wall: the LV's inner and outer surface. squeeze: the fraction of the LV's EDV that has been ejected."""

    cavity: Cup
    wall: Cup
    right: Crescent
    squeeze: float

    @classmethod
    def squeezed(cls, squeeze: float) -> "Ventricles":
        """The apex stays and the base descends. The wall keeps its volume, and both sides eject the same."""
        base = 18 * squeeze
        blood = _LV_EDV * (1 - squeeze)
        wall = Cup.holding(blood + _WALL_VOLUME, base, WALL_APEX)
        right = Crescent.holding(_RV_EDV - _LV_EDV * squeeze, wall)
        return cls(Cup.holding(blood, base, CAVITY_LENGTH - 5 * squeeze), wall, right, squeeze)

    def surfaces(self) -> dict[str, Surface]:
        """By structure. The triangles are the same at every moment."""
        inner, outer = self.cavity.rings(), self.wall.rings()
        wall = np.concatenate([inner[::-1], outer])
        return {
            "lv": self.cavity.surface(),
            "myo": loft(wall, first=(0, 0, self.cavity.apex), last=(0, 0, self.wall.apex)),
            "rv": self.right.surface(),
        }


def _cartesian(radius: np.ndarray, angle: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), -1)
