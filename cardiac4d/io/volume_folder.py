"""A folder of one volume a frame, whose files' names differ only in their numbers."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.io.reading import check_files, check_size
from cardiac4d.io.volume_files import SUFFIXES, has_suffix, is_4d
from cardiac4d.io.volumes import read_volume_file

_NUMBER = re.compile(r"\d+")
_LABELS = re.compile(r"(?<![a-z])(gt|seg|segmentation|labels?|masks?)(?![a-z])")


def is_frame_folder(path: Path) -> bool:
    runs = _runs(path)
    return bool(runs) and not any(is_4d(files[0]) for files in runs)


def read_frame_folder(folder: Path, progress: Progress = no_progress) -> ImageSequence:
    """The frames are in numeric order, and have no times."""
    runs = _runs(folder)
    if len(runs) > 1:
        first, second = (files[0].name for files in runs[:2])
        raise Refusal(f"The folder has several runs of volumes, such as {first} and {second}: keep one run in it.")
    files, warnings = _in_order(runs[0])
    first_frame = _read_frame(files[0])
    shape = first_frame.voxels.shape[1:]
    check_size(len(files), *shape, bytes_per_voxel=first_frame.voxels.itemsize)
    voxels = np.empty((len(files), *shape), first_frame.voxels.dtype)
    corners = np.array([[*(np.array(corner) * shape[::-1]), 1] for corner in np.ndindex(2, 2, 2)]).T
    for index, file in enumerate(files):
        progress(index / len(files), "Reading the volumes")
        frame = _read_frame(file) if index else first_frame
        shift_mm = np.abs((frame.index_to_lps - first_frame.index_to_lps) @ corners).max()
        if frame.voxels.shape[1:] != shape or shift_mm > 0.1 * first_frame.spacing_mm.min():
            raise Refusal(
                f"{file.name} and {files[0].name} differ in size or position, so they are not frames of one echo: "
                "give one file, or a folder with one echo's frames alone."
            )
        voxels = voxels.astype(np.promote_types(voxels.dtype, frame.voxels.dtype), copy=False)
        voxels[index] = frame.voxels[0]
    return replace(first_frame, voxels=voxels, times_ms=None, kind="volumes", warnings=first_frame.warnings + warnings)


def _runs(folder: Path) -> list[list[Path]]:
    """The sets of two or more volumes that are named alike. Hidden files and label maps are passed over."""
    alike = defaultdict(list)
    for count, path in enumerate(folder.iterdir() if folder.is_dir() else (), 1):
        check_files(count)
        name = path.name.lower()
        if has_suffix(path, SUFFIXES) and not name.startswith("."):
            alike[_NUMBER.sub("0", name)].append(path)
    runs = {name: sorted(files) for name, files in sorted(alike.items()) if len(files) > 1}
    return [files for name, files in runs.items() if not _LABELS.search(name)] or list(runs.values())


def _in_order(files: list[Path]) -> tuple[list[Path], tuple[str, ...]]:
    columns = zip(*(map(int, _NUMBER.findall(file.name)) for file in files), strict=True)
    counters = [column for column in columns if len(set(column)) > 1]
    orders = {tuple(np.argsort(counter)) for counter in counters}  # a name may hold both the frame and its time
    if len(orders) != 1 or any(len(set(counter)) < len(files) for counter in counters):
        raise Refusal("The volumes' names do not give their order: name them alike, with one number for the frame.")
    numbered = sorted(zip(counters[0], files, strict=True))
    step = min(after - before for (before, _), (after, _) in pairwise(numbered))
    for (before, file), (after, _) in pairwise(numbered):
        if after - before >= 2 * step:  # the numbers may be rounded times
            raise Refusal(f"The frame after {file.name} is missing: give every frame, numbered with no gap.")
    start = numbered[0][0]
    late = (f"The volumes are numbered from {start}: check that no frame is missing.",) if start > step else ()
    return [file for _, file in numbered], late


def _read_frame(file: Path) -> ImageSequence:
    try:
        frame = read_volume_file(file)
    except Refusal as refusal:
        raise Refusal(f"{file.name}: {refusal}") from refusal
    if frame is None or frame.frames > 1:
        raise Refusal(f"{file.name} is not a single volume, so the folder is not one volume a frame: give one file.")
    return frame
