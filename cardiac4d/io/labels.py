"""A heart's label image as 4D NIfTI."""

from dataclasses import replace
from pathlib import Path

from cardiac4d.geometry.rasterise import label_image
from cardiac4d.heart import BeatingHeart
from cardiac4d.io.nifti import write_nifti
from cardiac4d.sequence import ImageSequence


def write_labels(heart: BeatingHeart, sequence: ImageSequence, path: Path) -> None:
    """Write the meshes as they fall on the sequence's own grid."""
    labels = label_image(heart, sequence.index_to_lps, sequence.voxels.shape[1:])
    write_nifti(replace(sequence, voxels=labels), path)
