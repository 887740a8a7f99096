"""Where a volume's annotation is kept, and finding it again."""

import re
import shutil
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.feecho4d import is_case
from cardiac4d.io.feecho4d.cfg import SUFFIX
from cardiac4d.io.feecho4d.pictures import MASKS, find_pictures
from cardiac4d.radial.contours.marks import PROPOSALS
from cardiac4d.radial.slicing import sample_planes
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.store import copy_files, vacant


def case_name(study: str) -> str:
    """Fit for a file name, and for a line of the cfg."""
    return re.sub(r"[^\w-]+", "_", study).strip("_") or "case"


def new_folder(parent: Path, study: str) -> Path:
    return vacant(parent / f"{case_name(study)}_radial")


def find_work(parents: list[Path], study: str, volume: ImageSequence) -> Annotation | None:
    """Of the cases in these folders that were cut from this very volume, the one that was changed last."""
    pattern = re.compile(rf"{re.escape(case_name(study))}_radial(_\d+)?")
    named = {path for parent in parents for path in parent.glob("*_radial*") if pattern.fullmatch(path.name)}
    for folder in sorted(filter(is_case, named), key=_last_change, reverse=True):
        if is_cut_from(annotation := Annotation(folder), volume):
            return annotation
    return None


def is_cut_from(annotation: Annotation, volume: ImageSequence) -> bool:
    if annotation.case.frames != volume.frames:
        return False
    frames, slices = [0, volume.frames // 2], [0, annotation.grid.slices // 2]
    stored = np.array([[annotation.picture((frame, index)) for index in slices] for frame in frames], int)
    return bool(stored.any() and np.abs(sample_planes(volume, annotation.grid, frames, slices) - stored).mean() < 0.1)


def install(case: Path, folder: Path) -> Path | None:
    """Copy a new case to its folder. One that is there is set aside, never deleted: returns where."""
    ready = folder.with_name(f".{folder.name}.new")
    aside = vacant(folder.with_name(f"{folder.name}_old_axis")) if folder.exists() else None
    try:
        shutil.rmtree(ready, ignore_errors=True)
        copy_files([path for path in case.rglob("*") if path.is_file()], case, ready)
        if aside:
            folder.rename(aside)
        try:
            ready.rename(folder)
        except OSError:
            if aside:
                aside.rename(folder)
            raise
    except OSError as error:
        shutil.rmtree(ready, ignore_errors=True)
        raise Refusal(
            f"The slices cannot be saved in {folder.parent} ({error.strerror}); make room there, or save in another "
            "folder."
        ) from error
    return aside


def _last_change(case: Path) -> tuple[int, int, Path]:
    """Where a disk's clock is too coarse to tell, the higher number is the later case."""
    files = [*case.glob(f"*{SUFFIX}"), *find_pictures(case / MASKS).values(), *find_pictures(case / PROPOSALS).values()]
    return max((path.stat().st_mtime_ns for path in files), default=0), len(case.name), case
