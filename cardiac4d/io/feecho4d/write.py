"""A radial case to a folder: whole or not at all, and never over anything that is there."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.feecho4d.cfg import SUFFIX, cfg_text
from cardiac4d.io.feecho4d.pictures import IMAGES, MASKS, in_threads, picture_name, write_picture


def check_free(folder: Path) -> None:
    """Refuse a folder that a case cannot go into. Masks that are there belong to other slices, so they count too."""
    if folder.is_file():
        raise Refusal(f"{folder} is a file where the case needs a folder: choose another.")
    for path in (*folder.glob(f"*{SUFFIX}"), folder / IMAGES, folder / MASKS):
        _check_vacant(path)


def write_case(case: RadialCase, folder: Path) -> None:
    """Write the images, the masks that are drawn and the cfg. Other files in the folder stay."""
    check_free(folder)
    with _staged(folder) as staging:
        _write_stack(case.name, case.images, np.ones_like(case.drawn), staging / IMAGES)
        if case.masks is not None:
            _write_stack(case.name, case.masks, case.drawn, staging / MASKS)
        (staging / f"{case.name}{SUFFIX}").write_text(cfg_text(case), "utf-8", "replace")


def write_masks(case: RadialCase, folder: Path) -> None:
    """Write the masks that are drawn into `folder`/mask, which must be absent or empty."""
    assert case.masks is not None
    _check_vacant(folder / MASKS)
    with _staged(folder) as staging:
        _write_stack(case.name, case.masks, case.drawn, staging / MASKS)


def _check_vacant(path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise Refusal(f"{path} is already there and will not be replaced: move it, or choose another folder.")


def _write_stack(name: str, stack: np.ndarray, wanted: np.ndarray, folder: Path) -> None:
    folder.mkdir()
    places = [(frame, index) for frame, index in np.argwhere(wanted).tolist()]
    in_threads(lambda place: write_picture(stack[place], folder / picture_name(name, place)), places)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder whose contents move up if the block ends well. The cfg makes a case, so it goes last."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    staging = folder / f".unfinished-{uuid.uuid4().hex[:8]}"
    try:
        staging.mkdir(parents=True)
        yield staging
        for path in sorted(staging.iterdir(), key=Path.is_file):
            if (folder / path.name).is_dir():
                (folder / path.name).rmdir()
            path.rename(folder / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for path in made:
            with suppress(OSError):
                path.rmdir()
