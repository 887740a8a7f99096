"""The size of a 4DView export's voxels: from its `scale.txt`, or from two points on the ruler at the screen's edge."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.io.reading import decoding, is_echo_spacing

Scale = tuple[float, float, float]  # mm between columns, rows and slices


_LEAST_RULER_PIXELS = 50  # a click that is a pixel out then changes a volume by 4%
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_LABELS = re.compile(r"\b[xyz](?:_mm)?\b|mm\b|[\s,;:=()\[\]\"']")
_CONTENT = "the pixel's width and height and the distance between slices, in mm, such as 0.08 0.08 0.5"


def scale_from_ruler(first: Sequence[float], second: Sequence[float], distance_mm: float, slice_mm: float) -> Scale:
    """first, second: (column, row) of two marks on the ruler, distance_mm apart. A screen's pixels are square."""
    pixels = math.dist(first, second)
    if not pixels >= _LEAST_RULER_PIXELS:
        raise Refusal(
            f"The two points are only {pixels:.0f} pixels apart, too few to set the scale: "
            "choose marks near the two ends of the ruler."
        )
    scale = distance_mm / pixels, distance_mm / pixels, slice_mm
    if not is_echo_spacing(np.array(scale)):
        raise Refusal(
            f"Pixels of {scale[0]:.3g} mm and slices {slice_mm:.3g} mm apart cannot be those of a 3D echo: "
            "give the distance and the slice interval in millimetres."
        )
    return scale


def read_scale(path: Path) -> Scale:
    if not path.is_file():
        raise Refusal(
            "The export has no scale.txt, so its size is unknown: measure its ruler, in the FetalRadial module or with "
            f"`cardiac4d scale`, or write into {path} {_CONTENT}."
        )
    with decoding(f"scale.txt does not hold three positive numbers: write into it {_CONTENT}."):
        text = path.read_text("utf-8-sig").lower()
        if "." not in text:
            text = re.sub(r"(?<=\d),(?=\d)", ".", text)
        x, y, z = map(float, _NUMBER.findall(text))
        words = _NUMBER.sub(" ", text)
        # Any other word could be another unit, and any other order of the axes would be misread.
        if _LABELS.sub("", words) or re.sub("[^xyz]", "", words) not in ("", "xx", "xyz"):
            raise ValueError(text)
        if not all(0 < mm < math.inf for mm in (x, y, z)):
            raise ValueError(text)
    return x, y, z


def write_scale(path: Path, scale: Scale) -> None:
    if path.exists():
        raise Refusal(f"{path} already holds a scale: delete it to set another.")
    path.write_text(" ".join(f"{mm:.6f}" for mm in scale) + "\n", "utf-8")
