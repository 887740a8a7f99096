"""A short-axis cine from any of the supported formats, checked for what would make its result meaningless."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.io.acdc import is_acdc, read_acdc
from cardiac4d.io.dicom import read_dicom
from cardiac4d.io.nifti import read_nifti
from cardiac4d.io.nrrd import read_nrrd
from cardiac4d.sequence import ImageSequence

_SPACING_RANGE_MM = (0.2, 50.0)


def read_cine(path: Path) -> ImageSequence:
    """Read a DICOM folder, an ACDC folder, a 4D NIfTI or a .seq.nrrd, or raise a Refusal."""
    sequence = _read(path)
    _check_grid(sequence)
    # torch takes neither a foreign byte order nor, in older versions, wide unsigned integers.
    plain = sequence.voxels.dtype in (np.uint8, np.int16)
    with np.errstate(over="ignore"):
        voxels = np.require(sequence.voxels, None if plain else np.float32, ["C", "W"])
    _check_pictures(voxels)
    return replace(sequence, voxels=voxels)


def _read(path: Path) -> ImageSequence:
    name = path.name.lower()
    if not path.exists():
        raise Refusal(f"{path} does not exist: check the path.")
    if path.is_dir():
        return read_acdc(path) if is_acdc(path) else read_dicom(path)
    if name.endswith((".nii", ".nii.gz")):
        return read_nifti(path)
    if name.endswith(".nrrd"):
        return read_nrrd(path)
    if name.endswith(".zip"):
        raise Refusal("Zip archives are not read: unpack it, and give the folder.")
    raise Refusal("This file is not a 4D NIfTI or a .seq.nrrd: give one of those or, for DICOM, the whole folder.")


def _check_grid(sequence: ImageSequence) -> None:
    if sequence.frames < 2:
        raise Refusal("The input has a single frame: give a cine, which shows the heart through its beat.")
    if sequence.slices < 2:
        raise Refusal("The input has a single slice: give the whole short-axis stack, from base to apex.")
    matrix, spacing = sequence.index_to_lps, sequence.spacing_mm
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) <= 0.5 * spacing.prod():
        raise Refusal("The header does not place the slices in space: export the cine again, or give its DICOM folder.")
    # 1 mm is what is written when the size is unknown, and so few such slices could not span a heart.
    placeholder = np.allclose(spacing, 1) and sequence.slices < 50
    if placeholder or spacing.min() < _SPACING_RANGE_MM[0] or spacing.max() > _SPACING_RANGE_MM[1]:
        size = " x ".join(f"{mm:.3g}" for mm in spacing)
        raise Refusal(f"Voxels of {size} mm cannot be those of this cine: correct the size or its unit in the header.")


def _check_pictures(voxels: np.ndarray) -> None:
    darkest, brightest = voxels.min((2, 3)), voxels.max((2, 3))
    if not np.isfinite([darkest, brightest]).all():
        raise Refusal("Some voxels are not finite numbers: export the cine again from the original images.")
    blank = darkest == brightest
    if blank.all():
        raise Refusal("The images are blank: export the cine again from the original images.")
    first, last = np.flatnonzero(~blank.all(0))[[0, -1]]  # blank slices at either end are only padding
    for frame, index in np.argwhere(blank[:, first : last + 1]):
        raise Refusal(f"Slice {first + index} is blank in frame {frame}: export the cine again, with every image.")
    if all(np.array_equal(voxels[0], frame) for frame in voxels[1:]):
        raise Refusal("Every frame is the same picture: give a cine, which shows the heart through its beat.")
