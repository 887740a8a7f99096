"""A 3D or 4D echo from any of the supported formats, checked for what would make its result meaningless."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.io.ge_4dview import Scale, is_4dview, read_4dview
from cardiac4d.io.reading import SPACING_RANGE_MM, is_echo_spacing
from cardiac4d.io.volume_folder import read_volume_folder
from cardiac4d.io.volumes import (
    KRETZ,
    has_suffix,
    is_kretz,
    is_placed,
    read_volumes,
    with_plain_voxels,
    with_slices_last,
)

_LEAST_VOXELS = 16  # along any axis


def read_echo(path: Path, progress: Progress = no_progress, *, scale: Scale | None = None) -> ImageSequence:
    """Read a 3D or 4D echo, or raise a Refusal. scale: for a 4DView export, in place of its scale.txt."""
    return as_echo(read_unchecked(path, progress, scale=scale))


def read_unchecked(path: Path, progress: Progress = no_progress, *, scale: Scale | None = None) -> ImageSequence:
    """Any echo, or a cine that is not DICOM, whether or not it could be measured."""
    if is_4dview(path):
        return read_4dview(path, progress, scale)
    if sequence := read_volume_folder(path, progress) or read_volumes(path):
        return with_slices_last(sequence)

    from cardiac4d.io.ultrasound_dicom import read_ultrasound_dicom

    if sequence := read_ultrasound_dicom(path):
        return sequence
    raise Refusal(
        "This is not a 3D or 4D echo that can be read: give a NIfTI, NRRD, MetaImage, Kretz or QLAB file, "
        "a folder of one volume a frame, or the folder of a 4DView export."
    )


def is_echo_format(path: Path) -> bool:
    """Whether it is in a form that only `read_echo` takes. NIfTI, NRRD and MetaImage could be MRI as well."""
    if is_4dview(path) or has_suffix(path, KRETZ) or is_kretz(path):
        return True

    from cardiac4d.io.ultrasound_dicom import dicom_modalities

    modalities = dicom_modalities(path)
    return "MR" not in modalities and "US" in modalities


def could_be_echo(sequence: ImageSequence) -> bool:
    """An echo has many thin slices, where a cine MRI has a few thick ones."""
    return sequence.slices >= _LEAST_VOXELS and sequence.spacing_mm.max() <= SPACING_RANGE_MM[1]


def as_echo(sequence: ImageSequence) -> ImageSequence:
    with np.errstate(all="ignore"):  # a damaged header can hold any number
        _check_grid(sequence)
    sequence = with_plain_voxels(sequence)
    darkest, brightest = sequence.voxels.min((1, 2, 3)), sequence.voxels.max((1, 2, 3))
    if not np.isfinite([darkest, brightest]).all():
        raise Refusal("Some voxels are not finite numbers: export the echo again from the original images.")
    for frame in np.flatnonzero(darkest == brightest):
        raise Refusal(f"Frame {frame} is blank: export the echo again from the original images.")
    if np.allclose(sequence.spacing_mm, 1):
        doubt = "The voxels are 1 mm cubes, which is also what is written when the size is unknown; check the volumes."
        return replace(sequence, warnings=(*sequence.warnings, doubt))
    return sequence


def _check_grid(sequence: ImageSequence) -> None:
    if (thinnest := min(sequence.voxels.shape[1:])) < _LEAST_VOXELS:
        raise Refusal(f"The input is only {thinnest} slices deep: give a 3D echo of the whole ventricle.")
    if not is_placed(sequence):
        raise Refusal("The header does not place the voxels in space: export the echo again.")
    spacing = sequence.spacing_mm
    if not is_echo_spacing(spacing):
        size = " x ".join(f"{mm:.3g}" for mm in spacing)
        raise Refusal(f"Voxels of {size} mm cannot be those of a 3D echo: correct the size or its unit.")
