"""A case's PNG files: their names, and their pixels."""

import io
import re
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

import numpy as np
from PIL import Image

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.io.reading import check_files, check_size

IMAGES, MASKS = "image", "mask"

Place = tuple[int, int]  # (frame, slice), from 0

_NAME = re.compile(r"(?!\.)(?:.*_)?slice(\d{1,3})time(\d{1,3})\.png", re.IGNORECASE)
_NEAREST_LABEL = np.repeat(np.array([0, CAVITY, WALL], np.uint8), [64, 128, 64])
_WEB_GREYS = (102, 153)  # between which the web palette dithers the cavity's grey


def picture_name(case_name: str, place: Place) -> str:
    return f"{case_name}_slice{place[1] + 1:03}time{place[0] + 1:03}.png"


def find_pictures(folder: Path) -> dict[Place, Path]:
    """Other files, such as those that macOS and Windows leave, are passed over."""
    found: dict[Place, Path] = {}
    for count, path in enumerate(folder.iterdir() if folder.is_dir() else (), 1):
        check_files(count)
        if match := _NAME.fullmatch(path.name):
            place = int(match[2]) - 1, int(match[1]) - 1
            if min(place) < 0:
                raise Refusal(f"{path.name} counts from 0: number the slices and times from 001.")
            if found.setdefault(place, path) != path:
                raise Refusal(f"{path.name} and {found[place].name} are the same slice and time: keep one of them.")
    return found


def in_threads(work: Callable[[Place], None], places: Sequence[Place]) -> None:
    """PNG coding leaves Python's lock free."""
    threads = min(cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda start: list(map(work, places[start::threads])), range(threads)))


def read_image(path: Path) -> np.ndarray:
    return _greys(_open(path))


def read_mask(path: Path) -> np.ndarray:
    image = _open(path)
    mask = _greys(image)
    if _only_labels(mask):
        return mask
    if image.mode == "P" and _only_labels(np.asarray(image)):  # the labels, shown in colours
        return np.asarray(image)
    nearest = _NEAREST_LABEL[mask]
    close = (nearest > 0) & (np.abs(nearest.astype(np.int16) - mask) <= 4)
    if image.mode == "P":
        close |= np.isin(mask, _WEB_GREYS)
    if close.sum() < 0.8 * np.count_nonzero(mask):  # more than a soft brush leaves at its edges
        raise Refusal(f"{path.name} is not a mask of 0, {CAVITY} (cavity) and {WALL} (wall): save it with those greys.")
    return nearest


def write_picture(pixels: np.ndarray, path: Path) -> None:
    with path.open("xb") as file:
        file.write(png_bytes(pixels))


def png_bytes(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png", compress_type=zlib.Z_RLE)  # as small as the default, and far faster
    return file.getvalue()


def _open(path: Path) -> Image.Image:
    with path.open("rb") as file:
        try:
            with Image.open(file, formats=["png"]) as unread:
                check_size(1, *unread.size)
                unread.verify()  # loading tests no checksum, and can give wrong pixels
            file.seek(0)
            image = Image.open(file, formats=["png"])
            image.load()
        except (OSError, SyntaxError, ValueError, IndexError, Image.DecompressionBombError) as error:
            raise Refusal(f"{path.name} is damaged or cut short: copy or save it again.") from error
    return image


def _greys(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16 bits, which Pillow would clip
        pixels = np.asarray(image)
        return (pixels >> 8 if pixels.max() > 255 else pixels).astype(np.uint8)
    return np.asarray(image if image.mode == "L" else image.convert("RGBA").convert("L"))


def _only_labels(mask: np.ndarray) -> bool:
    return bool(((mask == 0) | (mask == CAVITY) | (mask == WALL)).all())
