"""SCOPE-Net's sizes, and the names that the command line needs without torch."""

from dataclasses import dataclass

WALLS = ("thin", "adult")  # as FeEcho4D draws it, and as CAMUS does
BOX_MARGIN = 0.1  # of the ventricle's extent, on each side
STEPS = {"scope": 17000, "detector": 5500}


@dataclass(frozen=True)
class Config:
    """size: (rows, columns) of the window round the box. stride: of the stem. widths: channels, at each level."""

    size: tuple[int, int]
    stride: int
    widths: tuple[int, ...]


CONFIGS = {
    "compact": Config((96, 80), 2, (32, 64, 96, 128)),
    "paper": Config((256, 256), 1, (64, 128, 256, 512, 1024)),
}
