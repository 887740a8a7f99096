"""A folder of volume files that is one sequence: a file a slice, a file a frame, ED and ES, or one 4D file."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.io.nifti import read_sidecar
from cardiac4d.io.reading import SizeCheck, check_cine_size, check_files, check_size, decoding, true_times
from cardiac4d.io.volumes import SUFFIXES, has_suffix, read_volumes, stated_sizes, with_slices_last

if TYPE_CHECKING:
    from cardiac4d.io.dicom import Exam

_NUMBER = re.compile(r"\d+")
_LABELS = re.compile(r"(?<![a-z])(gt|seg|segmentation|labels?|masks?)(?![a-z])")
_KEYFRAME = re.compile(r"(?i)(?<![a-z])ed(?![a-z])")
_TRIGGER = re.compile(r"_t(\d+)(?=\.nii)")  # as dcm2niix names the phases, but for the one at 0 ms
_LEAST_RUN = 5  # of single volumes named like a 4D file, which is then one of their frames gone wrong
_LEAST_SLICES = 3  # two parallel cines may be neighbouring long-axis views


def volume_files(folder: Path) -> list[Path]:
    """Without hidden files, nor label maps where there are others."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    check_files(len(paths))
    files = [path for path in paths if has_suffix(path, SUFFIXES) and not path.name.startswith(".")]
    return [path for path in files if not _LABELS.search(path.name.lower())] or files


def is_split_study(folder: Path) -> bool:
    """Whether its files are the slices, frames or views of one study, rather than studies of their own."""
    stacks, slices, volumes = _by_shape(volume_files(folder))
    if len(stacks) == 1 and slices:  # with its long-axis views
        return True
    with suppress(Refusal):  # a damaged file gets its reason when it is read by itself
        if len(slices) >= _LEAST_SLICES and _is_stack(_exam_of(slices), stacks):
            return True
    return not stacks and bool(_runs(volumes) or len(keyframe_pairs(volumes)) == 1)


def read_volume_folder(
    folder: Path, progress: Progress = no_progress, check: SizeCheck = check_size, series: str | None = None
) -> ImageSequence | None:
    """None if it has no volume files. Long-axis cines, scouts and label maps beside the sequence are passed over.

    series: among a file a slice, as for DICOM.
    """
    if not (files := volume_files(folder)):
        return None
    stacks, slices, volumes = _by_shape(files)
    exam = _exam_of(slices) if len(slices) > 1 else None
    if exam and (series is not None or _is_stack(exam, stacks)):
        return _read_slices(exam, slices, series)
    if series is not None:
        raise Refusal("Only DICOM, or a folder of a file a slice, has series to choose from: leave out --series.")
    if len(stacks) > 1:
        names = ", ".join(path.name for path in stacks[:3])
        raise Refusal(f"The folder has {len(stacks)} 4D files, such as {names}: give the file of one, or use `batch`.")
    if stacks and sum(_pattern(stacks[0].name) == _pattern(path.name) for path in volumes) < _LEAST_RUN:
        sequence = _read_file(stacks[0], check)
        return replace(sequence, notes=(*sequence.notes, *["The folder's one 4D file was read."] * (len(files) > 1)))
    if runs := _runs(sorted(volumes + stacks)):
        return _read_frames(runs, progress, check)
    if len(pairs := keyframe_pairs(volumes)) == 1:
        return read_keyframes(*pairs[0])
    if exam:
        return _read_slices(exam, slices, None)
    if len(volumes) > 1:
        raise Refusal(
            "The folder's volumes are not named as the frames of one sequence: give one file, or number them."
        )
    if not volumes and len(files) > 1:
        raise Refusal("Each file holds a single 2D image: give the DICOM folder, or a file a slice or a file a frame.")
    return _read_file((volumes or files)[0], check)


def read_keyframes(ed_file: Path, es_file: Path) -> ImageSequence:
    ed, es = _read_file(ed_file, check_cine_size), _read_file(es_file, check_cine_size)
    alike = ed.voxels.shape == es.voxels.shape and np.allclose(ed.index_to_lps, es.index_to_lps, atol=0.01)
    if not alike or ed.frames > 1:
        raise Refusal("The ED and ES files are not two volumes on one grid: restore the original files.")
    return replace(ed, voxels=np.concatenate([ed.voxels, es.voxels]), times_ms=None, keyframes_only=True)


def _by_shape(files: list[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """The cines of several slices, those of one slice, and the single volumes, which include any unreadable file."""
    stacks, slices, volumes = list[Path](), list[Path](), list[Path]()
    for path in files:
        *space, frames = stated_sizes(path)
        if frames > 1:
            (slices if 1 in space else stacks).append(path)
        elif space.count(1) != 1:
            volumes.append(path)
    return stacks, slices, volumes


def _exam_of(files: list[Path]) -> "Exam":
    from cardiac4d.io.dicom.exam import converted_exam  # which brings pydicom

    cines = {path: (with_slices_last(_read_file(path, check_cine_size)), read_sidecar(path)) for path in files}
    with decoding("The files' headers or their JSON sidecars are damaged: convert the exam again."):
        return converted_exam(cines)


def _is_stack(exam: "Exam", stacks: list[Path]) -> bool:
    """Whether the single slices make the folder's main cine, beside these 4D files."""
    if not exam.candidates or (best := exam.candidates[0]).slices < _LEAST_SLICES:
        return False
    return all(best.slices > min(stated_sizes(path)[:3]) for path in stacks) or (
        best.short_axis and best.slices > _LEAST_SLICES
    )


def _read_slices(exam: "Exam", files: list[Path], series: str | None) -> ImageSequence:
    sequence = exam.read(series)
    used = {source.file for frame in sequence.sources for source in frame if source}
    cines = [_read_file(path, check_cine_size) for path in sorted(used)]
    timed = all(cine.times_ms is not None for cine in cines)
    note = f"The stack was put together from {len(used)} of the {len(files)} single-slice files, by their positions."
    return replace(
        sequence,
        kind="volumes",
        times_ms=sequence.times_ms if timed else None,
        beat_ms=sequence.beat_ms if timed else None,
        height_cm=cines[0].height_cm,
        weight_kg=cines[0].weight_kg,
        sources=(),
        notes=(note, *cines[0].notes),
    )


def _read_frames(runs: list[list[Path]], progress: Progress, check: SizeCheck) -> ImageSequence:
    """The frames are in numeric order."""
    if len(runs) > 1:
        first, second = (files[0].name for files in runs[:2])
        raise Refusal(f"The folder has several runs of volumes, such as {first} and {second}: keep one run in it.")
    files, warnings = _in_order(runs[0])
    first_frame = _read_file(files[0], check)
    shape = first_frame.voxels.shape[1:]
    check(len(files), *shape, bytes_per_voxel=first_frame.voxels.itemsize)
    voxels = np.empty((len(files), *shape), first_frame.voxels.dtype)
    corners = np.array([[*(np.array(corner) * shape[::-1]), 1] for corner in np.ndindex(2, 2, 2)]).T
    for index, file in enumerate(files):
        progress(index / len(files), "Reading the volumes")
        frame = _read_file(file, check) if index else first_frame
        shift_mm = np.abs((frame.index_to_lps - first_frame.index_to_lps) @ corners).max()
        if frame.voxels.shape != (1, *shape) or shift_mm > 0.1 * first_frame.spacing_mm.min():
            raise Refusal(
                f"{file.name} and {files[0].name} differ in size or position, so they are not frames of one sequence: "
                "give one file, or a folder with one study's frames alone."
            )
        voxels = voxels.astype(np.promote_types(voxels.dtype, frame.voxels.dtype), copy=False)
        voxels[index] = frame.voxels[0]
    triggers = [_TRIGGER.search(file.name) for file in files]
    times_ms = true_times(np.array([int(match[1]) if match else 0 for match in triggers], float))
    timed = times_ms is not None and bool(read_sidecar(files[0]))
    warnings = first_frame.warnings + warnings
    return replace(first_frame, voxels=voxels, times_ms=times_ms if timed else None, kind="volumes", warnings=warnings)


def _runs(volumes: list[Path]) -> list[list[Path]]:
    """The sets of two or more volumes whose names differ only in numbers."""
    alike = defaultdict(list)
    for path in volumes:
        alike[_pattern(_name_with_trigger(path, volumes))].append(path)
    return [files for files in alike.values() if len(files) > 1]


def _pattern(name: str) -> str:
    return _NUMBER.sub("0", name.lower())


def _name_with_trigger(path: Path, others: list[Path]) -> str:
    stem = path.name.partition(".nii")[0]
    untimed = not _TRIGGER.search(path.name) and any(re.match(rf"{re.escape(stem)}_t\d", one.name) for one in others)
    return path.name.replace(".nii", "_t0.nii") if untimed else path.name


def keyframe_pairs(volumes: list[Path]) -> list[tuple[Path, Path]]:
    """As M&Ms-2 names them: 001_SA_ED.nii.gz and 001_SA_ES.nii.gz."""
    by_name = {path.name.lower(): path for path in volumes}
    partners = {path: by_name.get(_KEYFRAME.sub("es", name), path) for name, path in by_name.items()}
    return [(ed, es) for ed, es in partners.items() if es != ed]


def _in_order(files: list[Path]) -> tuple[list[Path], tuple[str, ...]]:
    columns = zip(*(map(int, _NUMBER.findall(_name_with_trigger(file, files))) for file in files), strict=True)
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


def _read_file(file: Path, check: SizeCheck) -> ImageSequence:
    try:
        sequence = read_volumes(file, check)
    except Refusal as refusal:
        raise Refusal(f"{file.name}: {refusal}") from refusal
    assert sequence
    return sequence
