"""Reading a radial case, and writing one: whole or not at all, and never over existing files."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import SLICES, RadialCase
from cardiac4d.io.feecho4d.cfg import SUFFIX, CaseInfo, cfg_text, read_cfg
from cardiac4d.io.feecho4d.pictures import (
    IMAGES,
    MASKS,
    Place,
    find_pictures,
    in_threads,
    picture_name,
    png_bytes,
    read_image,
    read_mask,
    write_picture,
)
from cardiac4d.io.reading import check_size

_MIRRORED = 0.15  # of a picture's variance: how far its mirror image may differ
_CERTAIN = 5  # standard errors
_MOST_FRAMES = 999  # the file names have three digits


def is_case(folder: Path) -> bool:
    return folder.is_dir() and bool(_cfgs(folder) or find_pictures(folder / IMAGES) or find_pictures(folder / MASKS))


def read_case(folder: Path, *, images: bool = True, masks: bool = True) -> RadialCase:
    """Read a case, or raise a Refusal. An empty mask counts as not drawn.

    images, masks: False leaves those files unread, and so the images black or the masks None.
    """
    cfgs = _cfgs(folder)
    if len(cfgs) != 1:
        raise Refusal(f"{folder} has {len(cfgs) or 'no'} <case>{SUFFIX} files: a case needs one, for its pixel size.")
    info = read_cfg(cfgs[0])
    image_paths, mask_paths = find_pictures(folder / IMAGES), find_pictures(folder / MASKS)
    if not image_paths and not mask_paths:
        raise Refusal(f"{folder} has no pictures: put <case>_slice001time001.png and the rest in image/ or mask/.")
    counts = _counts(info, image_paths, mask_paths, cfgs[0].name)
    paths = image_paths or mask_paths
    shape = (*counts, *read_image(paths[min(paths)]).shape)
    check_size(*shape)

    drawn, labels = np.zeros(counts, bool), None
    if masks and mask_paths:
        labels = _read_stack(mask_paths, shape, read_mask)
        for place in mask_paths:
            drawn[place] = labels[place].any()
    warnings = info.warnings
    if not info.slices and counts[1] != SLICES:
        warnings += (f"The case was read as {counts[1]} slices over half a turn, where {SLICES} are usual.",)
    if not image_paths:
        warnings += ("The case has masks but no images.",)
    elif missing := [place for place in np.ndindex(counts) if place not in image_paths]:
        frame, index = missing[0]
        warnings += (f"The case lacks {len(missing)} of its images, first slice{index + 1:03}time{frame + 1:03}.",)
    return RadialCase(
        cfgs[0].name[: -len(SUFFIX)],
        _read_stack(image_paths if images else {}, shape, read_image),
        labels if drawn.any() else None,
        drawn,
        info.pixel_mm,
        info.to_lps,
        info.times_ms,
        info.ed_frame,
        info.es_frame,
        tuple(dict.fromkeys(warnings)),
        _between_columns(_ends(image_paths, mask_paths, counts[1] - 1)),
    )


def _cfgs(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if path.name.lower().endswith(SUFFIX)]


def _counts(info: CaseInfo, images: dict[Place, Path], masks: dict[Place, Path], cfg: str) -> tuple[int, int]:
    """(frames, slices)."""
    last_frame, last_slice = np.max([*images, *masks], axis=0).tolist()
    frames = info.frames or last_frame + 1
    slices = info.slices or _slices(images, masks)
    if not last_frame < frames <= _MOST_FRAMES or (info.times_ms is not None and len(info.times_ms) != frames):
        raise Refusal(f"{cfg} gives {frames} frames, which its times or the pictures contradict: correct num_frames.")
    if not last_slice < slices <= _MOST_FRAMES or slices < 3:
        raise Refusal("The slices' numbers do not run evenly over half a turn: give every image, from slice001.")
    for key, frame in (("ED_time", info.ed_frame), ("ES_time", info.es_frame)):
        if frame is not None and not 0 <= frame < frames:
            raise Refusal(f"{key} in {cfg} is {frame + 1}: give a frame from 1 to {frames}.")
    return frames, slices


def _slices(images: dict[Place, Path], masks: dict[Place, Path]) -> int:
    """Their number sets every angle. It is FeEcho4D's unless the pictures end sooner or later, mirroring the first."""
    paths = images or masks
    frame, last = max(paths, key=lambda place: place[1])
    if last + 1 == SLICES or any((frame, index) not in paths for index in range(last)) or last < 2:
        return SLICES
    ends = _ends(images, masks, last)
    return last + 1 if any(_misfits(*pair).mean(1).min() <= _MIRRORED * pair[0].var() for pair in ends) else SLICES


def _between_columns(ends: Iterator[tuple[np.ndarray, np.ndarray]]) -> bool:
    """The last slice mirrors the first about the axis. The masks decide only where the images cannot."""
    for first, last in ends:
        misfits = _misfits(first, last)
        gain = misfits[2] - misfits[1]
        if abs(gain.mean()) > _CERTAIN * gain.std() / np.sqrt(gain.size):
            return bool(misfits.mean(1).argmin() == 1 and first.shape[1] % 2 == 0)
    return False


def _ends(images: dict[Place, Path], masks: dict[Place, Path], last: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first and the last slice of a frame that has both: its images, and then its masks."""
    for paths in (images, masks):
        if frames := [frame for frame, index in paths if index == last and (frame, 0) in paths]:
            one, other = (read_image(paths[min(frames), index]).astype(float) for index in (0, last))
            if one.shape == other.shape and one.std():
                yield one, other


def _misfits(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """(3, pixels): squared differences, mirroring half a pixel left of the picture's middle, on it, and right of it."""
    return np.array([np.square(first - np.roll(last[:, ::-1], shift, 1)).ravel() for shift in (-1, 0, 1)])


def _read_stack(paths: dict[Place, Path], shape: tuple[int, ...], read: Callable[[Path], np.ndarray]) -> np.ndarray:
    stack = np.zeros(shape, np.uint8)

    def fill(place: Place) -> None:
        pixels = read(paths[place])
        if pixels.shape != shape[2:]:
            raise Refusal(
                f"{paths[place].name} is not {shape[3]} x {shape[2]} pixels like the rest: save it at that size."
            )
        stack[place] = pixels

    in_threads(fill, sorted(paths))
    return stack


def check_free(folder: Path) -> None:
    """Refuse a folder that a case cannot go into. Masks that are there belong to other slices, so they count too."""
    if folder.is_file():
        raise Refusal(f"{folder} is a file where the case needs a folder: choose another.")
    for path in (*_cfgs(folder), folder / IMAGES, folder / MASKS):
        _check_vacant(path)


def write_case(case: RadialCase, folder: Path) -> None:
    """Write the images, the masks that are drawn and the cfg. Other files in the folder stay."""
    check_free(folder)
    with _staged(folder) as staging:
        _write_stack(case.name, case.images, np.ones_like(case.drawn), staging / IMAGES)
        if case.masks is not None:
            _write_stack(case.name, case.masks, case.drawn, staging / MASKS)
        (staging / f"{case.name}{SUFFIX}").write_text(cfg_text(case), "utf-8", "replace")


def mask_files(name: str, masks: np.ndarray) -> dict[str, bytes]:
    """A case's (frames, slices, rows, columns) masks as PNG files, by their path within its folder."""
    files = dict.fromkeys(np.ndindex(masks.shape[:2]), b"")
    in_threads(lambda place: files.update({place: png_bytes(masks[place])}), list(files))
    return {f"{MASKS}/{picture_name(name, (frame, index))}": png for (frame, index), png in files.items()}


def _check_vacant(path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(not _is_macos_file(entry) for entry in path.iterdir())):
        raise Refusal(f"{path} is already there and will not be replaced: move it, or choose another folder.")


def _is_macos_file(path: Path) -> bool:
    return path.name.startswith("._") or path.name == ".DS_Store"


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
        for path in sorted(
            filterfalse(_is_macos_file, staging.iterdir()), key=Path.is_file
        ):  # those move by themselves
            if (folder / path.name).is_dir():
                for stray in list(filter(_is_macos_file, (folder / path.name).iterdir())):
                    stray.unlink(missing_ok=True)
                (folder / path.name).rmdir()
            path.rename(folder / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for path in made:
            with suppress(OSError):
                path.rmdir()
