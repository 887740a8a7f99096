"""An annotation's files: a FeEcho4D case, changed one file at a time, and each whole or not at all.

A contour's points are JSON in a text chunk of its mask's PNG, so that the two are replaced together and can never
disagree. An unfinished contour has an empty mask, which counts as not drawn.
"""

import io
import itertools
import json
import os
import re
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from cardiac4d.errors import Refusal
from cardiac4d.io.feecho4d.cfg import SUFFIX, cfg_text
from cardiac4d.io.feecho4d.pictures import IMAGES, MASKS, Place, find_pictures, picture_name, read_image
from cardiac4d.io.reading import decoding
from cardiac4d.radial.annotation.sketch import Sketch
from cardiac4d.radial.case import RadialCase

CHUNK = "Cardiac4D contour"
VERSION = 1
ORIGINALS = "mask-original"  # masks from other programs, as they were before they were edited here


class CaseFiles:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self._name = folder, name
        self._images, self._masks = find_pictures(folder / IMAGES), find_pictures(folder / MASKS)
        self._foreign: set[Place] = set()

    def read_picture(self, place: Place) -> np.ndarray | None:
        return read_image(self._images[place]) if place in self._images else None

    def read_sketches(self, masks: np.ndarray) -> dict[Place, Sketch]:
        """Of the masks that were drawn here and that no other program has painted on since."""
        sketches = {}
        for place, path in self._masks.items():
            with decoding(f"The contour in {path.name} is damaged: copy the file again, or delete it."):
                with Image.open(path, formats=["png"]) as picture:
                    stored = json.loads(picture.info.get(CHUNK, "null"))
                if stored and stored["version"] > VERSION:
                    raise Refusal(f"{path.name} was drawn with a later Cardiac4D: update this one.")
                if stored and stored["mask_crc32"] == zlib.crc32(masks[place].tobytes()):
                    lines = tuple(np.array(line, float).reshape(-1, 2) for line in stored["lines_mm"])
                    sketches[place] = Sketch(lines, stored["thickness_mm"], stored["finished"])
        self._foreign = self._masks.keys() - sketches.keys()
        return sketches

    def write_mask(self, place: Place, mask: np.ndarray, sketch: Sketch | None) -> None:
        """With neither a pixel nor a sketch, the file goes."""
        path = self._masks.setdefault(place, self.folder / MASKS / picture_name(self._name, place))
        path.parent.mkdir(exist_ok=True)  # fails if the case has gone with its disk, which deleting alone would not
        if place in self._foreign and path.exists():
            _replace(vacant(self.folder / ORIGINALS / path.stem, path.suffix), path.read_bytes())
        self._foreign.discard(place)
        if sketch is None and not mask.any():
            path.unlink(missing_ok=True)
            return
        text = PngInfo()
        if sketch:
            stored = {
                "version": VERSION,
                "lines_mm": [line.tolist() for line in sketch.lines],
                "thickness_mm": sketch.thickness_mm,
                "finished": sketch.finished,
                "mask_crc32": zlib.crc32(mask.tobytes()),
            }
            text.add_text(CHUNK, json.dumps(stored))
        png = io.BytesIO()
        Image.fromarray(mask).save(png, "png", pnginfo=text, compress_type=zlib.Z_RLE)
        _replace(path, png.getvalue())

    def write_phases(self, ed_frame: int | None, es_frame: int | None) -> None:
        """Every other line of the cfg stays as it is."""
        path = self.folder / f"{self._name}{SUFFIX}"
        cfg = path.read_bytes()
        end = b"\r\n" if b"\r\n" in cfg else b"\n"
        lines = [line for line in cfg.splitlines() if not re.match(rb"\s*E[DS]_time\s*[=:]", line, re.IGNORECASE)]
        if not any(line.strip() == b"[temporal]" for line in lines):
            lines += [b"", b"[temporal]"]
        after = [line.strip() for line in lines].index(b"[temporal]") + 1
        phases = (("ED", ed_frame), ("ES", es_frame))
        lines[after:after] = [f"{key}_time = {frame + 1}".encode() for key, frame in phases if frame is not None]
        _replace(path, end.join([*lines, b""]))

    def copy_to(self, folder: Path, case: RadialCase) -> set[Place]:
        """Go on in a new folder, which gets the case's own files and none of their permissions.

        The old one may have gone with its disk. Returns the places whose masks must then be written again.
        """
        cfg = f"{self._name}{SUFFIX}"
        paths = [*self._images.values(), *self._masks.values(), *(self.folder / ORIGINALS).glob("*.png")]
        copy_files([*filter(Path.exists, [*paths, self.folder / cfg])], self.folder, folder)
        if not (folder / cfg).exists():
            _replace(folder / cfg, cfg_text(case).encode())
        self.follow(folder)
        return {place for place, path in self._masks.items() if not path.exists()}

    def follow(self, folder: Path) -> None:
        """The files have been copied there."""
        for pictures in (self._images, self._masks):
            pictures.update({place: folder / path.relative_to(self.folder) for place, path in pictures.items()})
        self.folder = folder


def vacant(stem: Path, suffix: str = "") -> Path:
    """This name or, if it is taken, the first of `_2`, `_3` and so on that is not."""
    numbers = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    return next(path for number in numbers if not (path := stem.with_name(stem.name + number + suffix)).exists())


def copy_files(paths: list[Path], source: Path, target: Path) -> None:
    """Into a folder that does not exist yet, and that appears whole or not at all."""
    staging = target.with_name(f".{target.name}.unfinished")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(parents=True)
        for path in paths:
            copy = staging / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    unfinished = path.with_name(f".{path.name}.unfinished")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError:
        with suppress(OSError):
            unfinished.unlink()
        raise
