"""The 17 segments as a bull's-eye: seen from the apex, which is in the middle. Its radius is 100, and y runs down."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cardiac4d.core.measurements import RINGS, Orientation
from cardiac4d.results.report.scales import WallMap

_RADII = (100, 74, 48, 22)
# (text, x, y, turn in degrees)
_SEPTUM = (("Septal", -110, 0, -90), ("Lateral", 110, 0, 90))
SIDE_LABELS: dict[Orientation, tuple[tuple[str, int, int, int], ...]] = {
    "anatomical": (*_SEPTUM, ("Anterior", 0, -110, 0), ("Inferior", 0, 110, 0)),
    "septum": _SEPTUM,
    "unknown": (),
}
ORIENTATION_NOTES: dict[Orientation, str] = {
    "anatomical": "The AHA's segments, turned so that the septum lies between the right ventricle's horns.",
    "septum": "The images do not say which wall is anterior and which inferior, so the map may be upside down.",
    "unknown": "Nothing shows where the septum is, so the sectors start at an arbitrary angle and have no names.",
}


@dataclass(frozen=True)
class Patch:
    """outline: (points, 2). middle: (2,), where its text goes. rgb, ink: (3,), its colour and its text's."""

    outline: np.ndarray
    middle: np.ndarray
    text: str
    rgb: np.ndarray
    ink: tuple[int, int, int]


def patches(wall_map: WallMap, frame: int) -> list[Patch]:
    """In the segments' order."""
    return [
        Patch(outline, middle, text, rgb, (0, 0, 0) if rgb @ (0.3, 0.6, 0.1) > 125 else (255, 255, 255))
        for (outline, middle), text, rgb in zip(_shapes(), wall_map.texts(frame), wall_map.colours(frame), strict=True)
    ]


def _shapes() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for (_, count, start), outer, inner in zip(RINGS, _RADII, _RADII[1:], strict=False):
        for sector in range(count):
            arc = _on_circle(start + 360 / count * (sector + np.linspace(0, 1, 13)))
            yield np.vstack([outer * arc, inner * arc[::-1]]), (outer + inner) / 2 * arc[len(arc) // 2]
    yield _RADII[-1] * _on_circle(np.arange(0, 360, 7.5)), np.zeros(2)


def _on_circle(degrees: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))])
