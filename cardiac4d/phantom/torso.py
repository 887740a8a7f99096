"""What lies still around the phantom's heart: chest wall, lungs, liver, stomach, spleen and fat."""

import numpy as np

from cardiac4d.phantom.canvas import BLOOD, FAT, LIVER, LUNG, MUSCLE, Canvas, Texture


def paint_torso(canvas: Canvas, texture: Texture) -> None:
    x, y, z = canvas.x, canvas.y, canvas.z
    fine, medium, coarse = (texture.at(x + 7 * grain, y, z + 11 * grain, grain) for grain in (4, 9, 30))
    coarse = coarse.clip(-2, 2)

    # The chest wall closes in on the heart towards the apex.
    depth = z.clip(-20, 105)
    chest = canvas.oval(32, -52, 118 - 0.2 * depth - 0.0034 * depth**2, 175 - 0.35 * depth, -0.2)
    canvas.paint(chest - 27, FAT * (1 + 0.04 * medium))
    canvas.paint(chest - 17 + coarse, MUSCLE * (0.85 + 0.1 * fine))
    canvas.paint(np.abs(chest - 9) - 0.9 - 0.8 * medium, 0.7 * FAT)
    ribs = np.sin(13 * np.arctan2(y + 52, x - 32) + z / 25)
    canvas.paint(np.hypot(chest - 4, 7 * (1 - ribs)) - 4, 0.08)
    canvas.paint(chest, LUNG + 0.015 * medium + 0.5 * np.maximum(fine + 0.4 * medium - 2.1, 0))

    # Fat fills the corner between the heart, the chest wall and the diaphragm.
    corner = np.maximum(y - 0.45 * x + 4 + 0.08 * z, x + 10 - 0.35 * z) + 2 * coarse
    canvas.paint(np.maximum(corner, chest), FAT * (0.8 + 0.06 * medium + 0.05 * fine))

    abdomen = np.maximum(0.94 * y - 0.34 * x + 41 - 0.13 * z + 0.0014 * (x - 10) ** 2, chest)
    canvas.paint(abdomen, MUSCLE)
    canvas.paint(abdomen + 3, FAT * (0.6 + 0.08 * fine) + 0.9 * (medium - 0.7).clip(0, 1))
    liver = np.maximum(abdomen + 2, canvas.oval(-35, -95, 100 - 0.25 * z, 72, 0.3) + coarse)
    canvas.paint(liver, LIVER * (1 + 0.05 * fine + 0.04 * coarse) + 0.6 * np.maximum(medium - 1.9, 0))
    stomach = np.maximum(abdomen + 4, canvas.oval(72 - 0.2 * z, -62 + 0.1 * z, 30, 24, 0.5) + coarse)
    canvas.paint(stomach, MUSCLE)
    canvas.paint(stomach + 5 + fine, 0.45 * BLOOD * (1 + 0.25 * fine))
    canvas.paint(np.maximum(abdomen + 3, canvas.oval(112, -105, 26, 45, -0.3) + coarse), 0.36 + 0.02 * fine)
    canvas.paint(np.maximum(abdomen + 3, canvas.oval(50, -165, 55, 35) + 5 * medium), 0.3 + 0.07 * medium)
