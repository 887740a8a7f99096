"""Label images: a heart's, written as 4D NIfTI, and a user's, read onto the cine's grid."""

import operator
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, count, takewhile
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.acdc import keyframe_numbers
from cardiac4d.io.nifti import write_nifti
from cardiac4d.io.reading import check_cine_size, decoding
from cardiac4d.io.volumes import read_volumes, with_axes_rolled

_SLACK = 0.25  # of a voxel of the cine
_VOLUME_CHANGE = 0.03  # what sampling a finer grid may cost


def onto_cine(labels: np.ndarray, index_to_lps: np.ndarray, cine: ImageSequence) -> np.ndarray:
    """(volumes, slices, rows, columns), from a grid that may be flipped, permuted, cropped, padded or subdivided."""
    elsewhere = Refusal(
        "The labels do not lie on this cine's voxels: give this study's own, drawn and saved on its grid."
    )
    with np.errstate(invalid="ignore"):
        if not abs(np.linalg.det(index_to_lps)) > 0 or not np.isfinite(index_to_lps).all():
            raise elsewhere
    to_labels = np.linalg.solve(index_to_lps, cine.index_to_lps)[:3]
    exact, start = to_labels[::-1, 2::-1], to_labels[::-1, 3]  # between (slice, row, column) indices
    whole, shape = np.rint(exact), cine.voxels.shape[1:]
    if np.count_nonzero(whole) != 3 or not (whole.any(0).all() and whole.any(1).all()):
        raise elsewhere
    fineness = np.abs(whole).sum(1)
    off_centre = np.where(fineness == 1, np.abs(start - np.rint(start)), 0)
    if (off_centre + np.abs(exact - whole) @ shape > _SLACK * fineness).any():
        raise elsewhere

    placed = labels
    for axis, cine_axis in np.argwhere(whole):
        indices = int(np.rint(start[axis])) + int(whole[axis, cine_axis]) * np.arange(shape[cine_axis])
        placed = placed.take(indices, axis + 1, mode="clip")
        placed.swapaxes(0, axis + 1)[(indices < 0) | (indices >= labels.shape[axis + 1])] = 0
    before, after = (np.count_nonzero(each, axis=(1, 2, 3)) for each in (labels, placed))
    if (np.abs(after * fineness.prod() - before) > _VOLUME_CHANGE * before).any():
        raise elsewhere
    return np.ascontiguousarray(placed.transpose(0, *(1 + np.abs(whole).argmax(0))))


_GRAZING, _WITHIN = 0.02, 0.9  # shares of the smaller of two segments that overlap


def merge_segments(path: Path, layers: np.ndarray) -> np.ndarray:
    """(1, slices, rows, columns), with the segments numbered from 1. Any other NRRD's voxels stay as they are."""
    import nrrd

    header = nrrd.read_header(str(path))
    keys = list(takewhile(lambda key: f"{key}_ID" in header, (f"Segment{number}" for number in count())))
    if not keys:
        return layers
    # Before Slicer 4.11, each segment was a layer of ones.
    masks = [
        layers[int(header.get(f"{key}_Layer", number))] == int(header.get(f"{key}_LabelValue", 1))
        for number, key in enumerate(keys)
    ]
    masks = sorted(filter(np.any, masks), key=np.count_nonzero, reverse=True)
    if len(masks) > 3:
        raise Refusal(f"The segmentation has {len(masks)} segments: keep only the LV, its myocardium and the RV.")
    if any(_GRAZING < larger[smaller].mean() < _WITHIN for larger, smaller in combinations(masks, 2)):
        raise Refusal("Two segments partly overlap, so it is unclear where each ends: subtract one from the other.")
    labels = np.zeros_like(layers[:1], np.uint8)
    for number, mask in enumerate(masks, 1):
        labels[0, mask] = number  # so a cavity is cut out of a filled epicardium
    return labels


_Source = str | os.PathLike | np.ndarray
Labels = _Source | Sequence[_Source] | Mapping[int, _Source]  # as a caller gives them; a mapping is by frame
LabelSource = tuple[int | None, Path | np.ndarray]  # with the frame, where the caller names one

_ACDC_NAME = re.compile(r"[^.].*_frame(\d+)_gt\.nii(\.gz)?")


def write_labels(heart: BeatingHeart, sequence: ImageSequence, path: Path) -> None:
    """Write the meshes as they fall on the sequence's slices, voxel for voxel as the input has those."""
    labels = label_image(heart, sequence.index_to_lps, sequence.voxels.shape[1:])
    write_nifti(with_axes_rolled(_with_every_slice(sequence, labels), sequence.slice_axis - 2), path)


def _with_every_slice(cine: ImageSequence, labels: np.ndarray) -> ImageSequence:
    """(volumes, slices, rows, columns) labels of the cine, with empty slices where the input's were left out."""
    voxels = np.zeros((len(labels), cine.slices + len(cine.left_out), *labels.shape[2:]), labels.dtype)
    kept, index_to_lps = np.delete(range(voxels.shape[1]), [*cine.left_out]), cine.index_to_lps.copy()
    voxels[:, kept] = labels
    index_to_lps[:3, 3] -= kept[0] * index_to_lps[:3, 2]
    return replace(cine, voxels=voxels, index_to_lps=index_to_lps)


def label_sources(labels: Labels | None) -> list[LabelSource]:
    if labels is None:
        return []
    pairs: list[tuple[int | None, _Source]]
    if isinstance(labels, Mapping):
        pairs = [(operator.index(frame), source) for frame, source in labels.items()]
    else:
        pairs = [(None, source) for source in ([labels] if isinstance(labels, _Source) else labels)]
    return [(frame, source if isinstance(source, np.ndarray) else Path(source)) for frame, source in pairs]


def read_labels(sources: Sequence[LabelSource], cine: ImageSequence) -> dict[int, np.ndarray]:
    """By frame, (slices, rows, columns) of 0 to 3, numbered as in the file. Empty frames are left out."""
    labels: dict[int, np.ndarray] = {}
    for named, source in (part for pair in sources for part in _unfolded(*pair)):
        volumes = _volumes(source, cine)
        for frame, index in _frames(named, source, len(volumes), cine).items():
            if not volumes[index].any():
                continue
            if frame in labels:
                raise Refusal(f"Frame {frame} is labelled twice: give one set of labels for each frame.")
            labels[frame] = volumes[index]
    if sources and not labels:
        raise Refusal("The labels are empty: give some with 1 for the RV, 2 for the myocardium and 3 for the LV.")
    return dict(sorted(labels.items()))


def _unfolded(frame: int | None, source: Path | np.ndarray) -> list[LabelSource]:
    if not (isinstance(source, Path) and source.is_dir()):
        return [(frame, source)]
    if files := sorted(path for path in source.iterdir() if _ACDC_NAME.fullmatch(path.name)):
        return [(frame, path) for path in files]
    raise Refusal("The labels' folder has no ACDC files named like patient001_frame01_gt.nii.gz: give the file itself.")


def _volumes(source: Path | np.ndarray, cine: ImageSequence) -> np.ndarray:
    """(volumes, slices, rows, columns), on the cine's grid, from that or from the input's."""
    whole = _with_every_slice(cine, cine.voxels[:0])
    if isinstance(source, np.ndarray):
        grids = {grid.voxels.shape[1:]: grid for grid in (with_axes_rolled(whole, cine.slice_axis - 2), whole, cine)}
        if source.ndim > 4 or source.shape[-3:] not in grids:
            raise Refusal(f"The labels' array has shape {source.shape}: give the cine's, {cine.voxels.shape}.")
        shape = source.shape[-3:]
        return _placed(_label_values(source.reshape(-1, *shape)), grids[shape].index_to_lps, cine)
    image = read_volumes(source, check_cine_size)
    if image is None:
        raise Refusal("The labels are neither NIfTI nor NRRD: save them as .nii.gz, .nrrd or .seg.nrrd.")
    voxels = _label_values(merge_segments(source, image.voxels) if image.kind == "nrrd" else image.voxels)
    try:
        return _placed(voxels, image.index_to_lps, cine)
    except Refusal:
        # ACDC's headers hold no true position, and need not agree between a patient's files.
        for grid in (cine, whole):
            if _ACDC_NAME.fullmatch(source.name) and voxels.shape[1:] == grid.voxels.shape[1:]:
                return _placed(voxels, grid.index_to_lps, cine)
        raise


def _placed(labels: np.ndarray, index_to_lps: np.ndarray, cine: ImageSequence) -> np.ndarray:
    """As `onto_cine`. Labels of another shape than the cine's lie on the input, with any slices that were left out."""
    if labels.shape[1:] == cine.voxels.shape[1:]:
        return onto_cine(labels, index_to_lps, cine)
    return np.delete(onto_cine(labels, index_to_lps, _with_every_slice(cine, cine.voxels[:0])), [*cine.left_out], 1)


def _label_values(voxels: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        labels = voxels.astype(np.uint8)
    if (unknown := (labels != voxels) | (labels > 3)).any():
        raise Refusal(
            f"The labels hold the value {voxels[unknown].max():g}: give only 1 for the RV, 2 for the myocardium "
            "and 3 for the LV, with 0 elsewhere."
        )
    return labels


def _frames(named: int | None, source: Path | np.ndarray, count: int, cine: ImageSequence) -> dict[int, int]:
    """Which of the source's `count` volumes goes with each frame."""
    if count not in (1, cine.frames):
        raise Refusal(
            f"The labels have {count} frames and the cine {cine.frames}: give one for each of the cine's, "
            "left empty where it is not labelled."
        )
    if named is None and count > 1:
        return {frame: frame for frame in range(count)}
    frame = _acdc_frame(source, cine) if named is None else named
    if not 0 <= frame < cine.frames:
        raise Refusal(f"There is no frame {frame} to take the labels: give one from 0 to {cine.frames - 1}.")
    return {frame: frame if count > 1 else 0}


def _acdc_frame(source: Path | np.ndarray, cine: ImageSequence) -> int:
    if not (isinstance(source, Path) and (match := _ACDC_NAME.fullmatch(source.name))):
        raise Refusal("The labels are of a single frame: say which, counted from 0, as with --labels-frame.")
    if not cine.keyframes_only:
        return int(match[1]) - 1
    with decoding("No Info.cfg beside the labels makes them ED's or ES's: give --labels-frame, 0 for ED or 1 for ES."):
        return keyframe_numbers(source.parent).index(int(match[1]))
