"""Long-axis cines in files of their own: those that a user names, and those that lie beside a stack."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.reading import check_cine_size
from cardiac4d.io.volume_folder import keyframe_pairs, read_keyframes, volume_files
from cardiac4d.io.volumes import read_volumes, stated_sizes, with_plain_voxels, with_slices_last

Source = str | os.PathLike | ImageSequence
# True for an exam's own views, False for none, or views to use besides the exam's.
LongAxis = bool | Source | Iterable[Source] | Mapping[str, Source]

_ENDING = re.compile(r"(?i)(\.seq)?\.\w+(\.gz)?$")


def views_beside(folder: Path, stack: ImageSequence) -> dict[str, ImageSequence]:
    """By name, the folder's single-slice cines that cross the stack; failing those, pairs of files for ED and ES.

    One that cannot be read has no frames, and says why in its warnings.
    """
    sizes = {path: stated_sizes(path) for path in volume_files(folder)}
    planes = [path for path, size in sizes.items() if size[:3].count(1) == 1]
    cines = {_name(path): [path] for path in planes if sizes[path][3] > 1}
    if not cines and stack.keyframes_only:
        cines = {re.sub(r"(?i)[\W_]ed$", "", _name(ed)): [ed, es] for ed, es in keyframe_pairs(planes)}
    views = {}
    for name, files in cines.items():
        try:
            view = _as_view(read_keyframes(*files) if len(files) == 2 else _read(files[0]))
        except Refusal as refusal:
            views[name] = ImageSequence(np.empty((0, 1, 1, 1)), np.eye(4), warnings=(str(refusal),))
        else:
            if stack.is_crossed_by(view.index_to_lps[:3, 2]):
                views[name] = view
    return views


def chosen_views(choice: LongAxis, stack: ImageSequence) -> dict[str, ImageSequence]:
    """By name. A file that was named must be a long-axis cine, or it is refused."""
    if isinstance(choice, bool):
        return dict(stack.long_axis) if choice else {}
    named: list[tuple[str, Source]]
    if isinstance(choice, Mapping):
        named = [(re.sub(r"[\\/:]", "_", name), source) for name, source in choice.items()]
    else:
        sources = [choice] if isinstance(choice, Source) else choice
        named = [("view" if isinstance(one, ImageSequence) else _name(Path(one)), one) for one in sources]
    views: dict[str, ImageSequence] = {}
    for name, source in named:
        try:
            view = _as_view(source if isinstance(source, ImageSequence) else _read(Path(source)))
        except Refusal as refusal:
            raise Refusal(f"The long-axis view {name}: {refusal}") from refusal
        views[f"{name}-{len(views) + 1}" if name in (*views, "stack") else name] = view
    return {**stack.long_axis, **views}


def _read(path: Path) -> ImageSequence:
    if (view := read_volumes(path, check_cine_size)) is None:
        raise Refusal("It is not NIfTI or NRRD: convert it, or put its DICOM files in the stack's folder.")
    return view


def _as_view(view: ImageSequence) -> ImageSequence:
    """With its normal as its third axis, since a lone slice's header may hold anything there."""
    view = with_plain_voxels(with_slices_last(view))
    if view.slices > 1 or view.frames < 2:
        raise Refusal("It is not one slice through time: give a 4D file whose third axis has a single slice.")
    index_to_lps, spacing = view.index_to_lps.copy(), view.spacing_mm
    normal = np.cross(*index_to_lps[:3, :2].T)
    if not (np.isfinite(index_to_lps).all() and np.linalg.norm(normal) > 0.5 * spacing[0] * spacing[1] > 0):
        raise Refusal("Its header does not place it in space: export it again.")
    if not (np.isfinite(view.voxels).all() and view.voxels.min() < view.voxels.max()):
        raise Refusal("It is blank, or has voxels that are not finite: export it again.")
    index_to_lps[:3, 2] = normal / np.linalg.norm(normal) * np.copysign(spacing[2] or 1, normal @ index_to_lps[:3, 2])
    return replace(view, index_to_lps=index_to_lps, notes=())


def _name(path: Path) -> str:
    return _ENDING.sub("", path.name)
