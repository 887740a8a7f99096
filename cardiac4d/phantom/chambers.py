"""The phantom's heart as bSSFP shows it: the ventricles, and the atria and great vessels above them."""

import numpy as np

from cardiac4d.phantom.canvas import BLOOD, FAT, MUSCLE, Canvas, Texture
from cardiac4d.phantom.ventricles import RV_APEX, Ventricles

# Heads of the papillary muscles: angle, and radius in mm.
_PAPILLARY_HEADS = ((0.75, 4.6), (0.4, 3.0), (-0.95, 4.2), (-1.4, 3.2))


def paint_heart(canvas: Canvas, heart: Ventricles, texture: Texture) -> None:
    z, base = canvas.z, heart.wall.base
    _paint_above_base(canvas.part(z < heart.right.base), heart, texture)
    _paint_right(canvas.part((z >= heart.right.base) & (z < RV_APEX)), heart, texture)
    _paint_left(canvas.part((z >= base) & (z < heart.wall.apex)), heart, texture)


def _polar(canvas: Canvas) -> tuple[np.ndarray, np.ndarray]:
    return np.hypot(canvas.x, canvas.y), np.arctan2(-canvas.y, -canvas.x) + np.pi


def _paint_left(canvas: Canvas, heart: Ventricles, texture: Texture) -> None:
    radius, angle = _polar(canvas)
    cavity = heart.cavity
    canvas.paint(radius - heart.wall.radii(canvas.z, angle), MUSCLE)

    canvas = canvas.part(canvas.z < cavity.apex)
    level = cavity.level(canvas.z)
    border = radius - cavity.radii(canvas.z, angle)
    shrink = cavity.radius / 25
    grain = texture.at(canvas.x / shrink, canvas.y / shrink, 90 * level, 4.5)
    # Trabeculae line the free wall and thicken towards the apex. Like the papillary muscles, they count as cavity.
    lining = (1 + border / (2 + 4 * level)).clip(0, 1) * (1.5 * level).clip(0, 1) * (0.65 + 0.35 * np.cos(angle))
    canvas.paint(border, BLOOD * (1 + 0.02 * grain) - (BLOOD - MUSCLE) * (lining * (0.35 + 0.6 * grain)).clip(0, 0.9))

    canvas = canvas.part((level > 0.25) & (level < 0.8))
    along = (cavity.level(canvas.z) - 0.25) / 0.55
    for direction, size in _PAPILLARY_HEADS:
        half = size * np.sqrt(np.sin(np.pi * along).clip(1e-4))
        out = cavity.radii(canvas.z, np.array(direction, np.float32)) * (0.66 + 0.2 * along)
        x, y = out * float(np.cos(direction)), out * float(np.sin(direction))
        canvas.paint(canvas.oval(x, y, half, half), 1.15 * MUSCLE)


def _paint_right(canvas: Canvas, heart: Ventricles, texture: Texture) -> None:
    radius, angle = _polar(canvas)
    right, z = heart.right, canvas.z
    middle, half = right.span(z)
    across = (angle - middle) / half
    height = radius - heart.wall.radii(z, angle)
    border = np.maximum(height - right.depths(z, across), (np.abs(across) - 1) * half * radius)
    # The free wall runs steeply into the horns, where a radial offset would leave it too thin.
    thickness = 2.4 + 2.5 * heart.squeeze
    outer_depths = right.depths(z, across / (1 + thickness / (half * radius + 1e-3))) + thickness
    outer = np.maximum(height - outer_depths, (np.abs(across) - 1) * half * radius - thickness)
    canvas.paint(outer, 1.2 * MUSCLE)

    level, shrink = right.level(z), 1 - 0.4 * heart.squeeze
    grain = texture.at(canvas.x / shrink, canvas.y / shrink, 80 * level + 40, 5)
    lining = (1 + border / (5 + 14 * level)).clip(0, 1) * (0.25 + level)
    canvas.paint(border, BLOOD * (0.93 + 0.02 * grain) - (BLOOD - MUSCLE) * (lining * (0.55 * grain)).clip(0, 0.9))


def _paint_above_base(canvas: Canvas, heart: Ventricles, texture: Texture) -> None:
    """Thin-walled chambers with fat between them. The atria fill as the ventricles empty."""
    rise = (heart.wall.base - canvas.z).clip(0, 40)
    swell = 1 + 0.1 * heart.squeeze
    grain = texture.at(canvas.x, canvas.y, canvas.z + 300 * heart.squeeze, 7)
    canvas.paint(canvas.oval(-14, 0, 52, 47) + grain, FAT * (0.7 + 0.1 * grain))
    left_atrium = canvas.oval(8 + 0.2 * rise, -7, 19 * swell + 0.2 * rise, 24 * swell, -0.6)
    appendage = canvas.oval(24, 22, 7, 13, 0.5)
    right_atrium = canvas.oval(-40, -27, 25 * swell, 19 * swell, 0.3)
    aorta = canvas.oval(-19 - 0.2 * rise, 8 + 0.2 * rise, 15, 14)
    pulmonary_trunk = canvas.oval(-17 + 0.5 * rise, 39 + 0.1 * rise, 14, 12)
    for chamber in (np.minimum(left_atrium, appendage) + 0.8 * grain, right_atrium + grain, aorta, pulmonary_trunk):
        canvas.paint(chamber - 1.8, 1.3 * MUSCLE)
        canvas.paint(chamber, BLOOD * (0.88 + 0.05 * grain))
