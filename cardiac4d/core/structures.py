"""The parts of the heart: their names, label values and colours."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Structure:
    """name: as users read it. label: its value in label images. rgb: its colour, 0 to 255."""

    name: str
    label: int
    rgb: tuple[int, int, int]


# By the keys of `BeatingHeart.meshes`. The labels are ACDC's; the colours stay apart in colour blindness.
STRUCTURES = {
    "lv": Structure("Left ventricle", 3, (230, 85, 60)),
    "myo": Structure("Myocardium", 2, (230, 175, 45)),
    "rv": Structure("Right ventricle", 1, (60, 145, 225)),
}
