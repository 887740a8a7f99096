"""The boxes file: `name,x0,y0,x1,y1`, an image's file name and the pixel bounds round its ventricle."""

import csv
import math
from collections.abc import Collection
from itertools import product
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.io.feecho4d import Place
from cardiac4d.io.reading import read_text

Box = tuple[float, ...]

_CORNERS = ("x0", "y0", "x1", "y1")
_LEAST_PIXELS = 4


def read_boxes(path: Path, names: Collection[str]) -> tuple[dict[str, Box], tuple[str, ...]]:
    """The boxes of the images with these file names, and warnings."""
    lines = read_text(path).splitlines()
    header, delimiter, columns = _header(lines, path.name)
    boxes: dict[str, Box] = {}
    for number, cells in enumerate(csv.reader(lines[header:], delimiter=delimiter, skipinitialspace=True), header + 1):
        row = dict(zip(columns, map(str.strip, cells), strict=False))
        if any(row.values()) and not cells[0].startswith("#") and list(map(str.lower, row.values())) != list(row):
            name, box = row.get("name", ""), _box(row, f"Line {number} of {path.name}")
            if boxes.setdefault(name, box) != box:
                raise Refusal(f"{path.name} gives {name} two different boxes: keep one of them.")
    wanted = {name: box for name, box in boxes.items() if name in names}
    if not wanted:
        raise Refusal(f"{path.name} names none of the images: give file names with their .png, as in {min(names)}.")
    if missing := len(names) - len(wanted):
        return wanted, (f"{path.name} has no box for {missing} of the {len(names)} images, so theirs were found.",)
    return wanted, ()


def box_array(paths: dict[Place, Path], boxes: dict[str, Box], shape: tuple[int, ...]) -> np.ndarray:
    """(frames, slices, 4), NaN where there is no box, for images of shape (frames, slices, rows, columns)."""
    array, (rows, columns) = np.full((*shape[:2], 4), np.nan), shape[2:]
    for place, path in paths.items():
        if box := boxes.get(path.name):
            if not (0 < box[0] + box[2] < 2 * columns and 0 < box[1] + box[3] < 2 * rows):
                raise Refusal(f"The box of {path.name} lies outside its {columns} x {rows} pixels: correct it.")
            array[place] = box
    return array


def _header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """The number of the header's line, the delimiter that it uses, and its columns."""
    for (number, line), delimiter in product(enumerate(lines, 1), ",;\t|"):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if {"name", *_CORNERS} <= set(columns := [cell.strip().lower() for cell in cells]):
            return number, delimiter, columns
    raise Refusal(f"{name} lacks the header name,x0,y0,x1,y1: save it as CSV, with that header.")


def _box(row: dict[str, str], line: str) -> Box:
    try:
        x0, y0, x1, y1 = box = tuple(float(row[corner].replace(",", ".")) for corner in _CORNERS)
    except (KeyError, ValueError):
        raise Refusal(f"{line} does not have four numbers after the name: correct it.") from None
    if not (math.isfinite(sum(box)) and min(x1 - x0, y1 - y0) >= _LEAST_PIXELS):
        raise Refusal(f"{line} is no box round a ventricle: give pixels, with x0 left of x1 and y0 above y1.")
    return box
