"""A patient's folder in the layout of the ACDC challenge. Its labels (the _gt files) are never read."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.dicom.survey import holds_mr_images
from cardiac4d.io.nifti import read_nifti
from cardiac4d.io.reading import check_cine_size, decoding, true_height_cm, true_weight_kg


def is_acdc(folder: Path) -> bool:
    """Without Info.cfg, files of ACDC's names do not count beside a DICOM exam, into which they may have strayed."""
    return bool(acdc_images(folder)) and ((folder / "Info.cfg").is_file() or not holds_mr_images(folder))


def acdc_images(folder: Path) -> list[Path]:
    return _images(folder, r"4d|frame\d+")


def read_acdc(folder: Path) -> ImageSequence:
    """The 4D file if there is one, or else two frames: ED and then ES, as Info.cfg numbers them."""
    if len({path.name.rpartition("_")[0] for path in acdc_images(folder)}) > 1:
        raise Refusal("The folder holds the images of several patients: give one patient's folder or 4D file.")
    cines = _images(folder, "4d")
    sequence = read_nifti(cines[0], check_cine_size) if cines else _keyframes(folder)
    stated = _info(folder) if (folder / "Info.cfg").is_file() else {}
    height_cm, weight_kg = true_height_cm(stated.get("height", 0)), true_weight_kg(stated.get("weight", 0))
    return replace(sequence, kind="acdc", height_cm=height_cm, weight_kg=weight_kg)


def _keyframes(folder: Path) -> ImageSequence:
    with decoding("The ACDC folder has no Info.cfg that numbers the ED and ES frames: restore it, or add the 4D file."):
        ed_number, es_number = keyframe_numbers(folder)
    ed, es = _keyframe(folder, "ED", ed_number), _keyframe(folder, "ES", es_number)
    alike = ed.voxels.shape == es.voxels.shape and np.allclose(ed.index_to_lps, es.index_to_lps, atol=0.01)
    if not alike or ed.frames > 1:
        raise Refusal("The ED and ES files are not two volumes on one grid: restore the original files.")
    return replace(ed, voxels=np.concatenate([ed.voxels, es.voxels]), times_ms=None, keyframes_only=True)


def keyframe_numbers(folder: Path) -> tuple[int, int]:
    """ED and ES as Info.cfg numbers them, from 1."""
    numbers = _info(folder)
    return int(numbers["ed"]), int(numbers["es"])


def _info(folder: Path) -> dict[str, float]:
    """Info.cfg's numbers, by their names in lower case."""
    text = (folder / "Info.cfg").read_text("utf-8-sig", "replace").lower()
    pairs = re.findall(r"\b(ed|es|height|weight)\s*[:=][^\S\n]*[\"']?(\d+(?:[.,]\d+)?)", text)
    return {name: float(number.replace(",", ".")) for name, number in pairs}


def _images(folder: Path, ending: str) -> list[Path]:
    name = re.compile(rf"[^.].*_({ending})\.nii(\.gz)?")  # macOS leaves a hidden twin beside each file
    return sorted(path for path in folder.glob("*.nii*") if name.fullmatch(path.name))


def _keyframe(folder: Path, phase: str, number: int) -> ImageSequence:
    if paths := _images(folder, f"frame0*{number}"):
        return read_nifti(paths[0], check_cine_size)
    raise Refusal(f"The ACDC folder lacks the image of {phase}, frame {number}: restore it, or add the 4D file.")
