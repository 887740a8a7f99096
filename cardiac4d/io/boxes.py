"""The boxes file: `name,x0,y0,x1,y1`, a picture's file name and the pixel bounds round its ventricle."""

import csv
import math
from collections.abc import Collection
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.io.feecho4d.pictures import Place

Box = tuple[float, ...]

_CORNERS = ("x0", "y0", "x1", "y1")
_LEAST_PIXELS = 4


def read_boxes(path: Path, names: Collection[str]) -> tuple[dict[str, Box], tuple[str, ...]]:
    """The boxes of the pictures with these file names, and warnings."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.DictReader(file, skipinitialspace=True)
        reader.fieldnames = [column.strip().lower() for column in reader.fieldnames or ()]
        if not {"name", *_CORNERS} <= set(reader.fieldnames):
            raise Refusal(f"{path.name} lacks the header name,x0,y0,x1,y1: save it as CSV with commas and that header.")
        boxes: dict[str, Box] = {}
        for row in reader:
            if any(row.values()):
                name, box = (row["name"] or "").strip(), _box(row, f"Line {reader.line_num} of {path.name}")
                if boxes.setdefault(name, box) != box:
                    raise Refusal(f"{path.name} gives {name} two different boxes: keep one of them.")
    wanted = {name: box for name, box in boxes.items() if name in names}
    if not wanted:
        raise Refusal(f"{path.name} names none of the pictures: give file names with their .png, as in {min(names)}.")
    if missing := len(names) - len(wanted):
        return wanted, (f"{path.name} has no box for {missing} of the {len(names)} pictures, so theirs were found.",)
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


def _box(row: dict[str, str], line: str) -> Box:
    try:
        x0, y0, x1, y1 = box = tuple(float(row[corner]) for corner in _CORNERS)
    except (TypeError, ValueError):
        raise Refusal(f"{line} does not have four numbers after the name: correct it.") from None
    if not (math.isfinite(sum(box)) and min(x1 - x0, y1 - y0) >= _LEAST_PIXELS):
        raise Refusal(f"{line} is no box round a ventricle: give pixels, with x0 left of x1 and y0 above y1.")
    return box
