"""Whether labels are whole, and belong to these images. A header cannot tell: an array may be flipped under it."""

from collections.abc import Iterator, Mapping

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import contrast
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.tetheart.labelled.numbering import LV, RV, WALL

_LEAST_SLICES = 2
# Of `_fit`: the least, and by how much the labels may fit better when flipped, or in another frame.
_LEAST_FIT, _BETTER_FLIPPED, _BETTER_LATER = 0.3, 0.05, 0.15
_UNLABELLED_SHARE, _UNLABELLED_SLICES = 0.35, 3  # of the network's ventricle, where the labels have none
_LEAST_DICE = 0.5
_MISFIT = 0.025  # of the largest volume, and so about as many points of EF
_VENTRICLES = ((LV, ["lv", "myo"]), (RV, ["rv"]))


def check_whole(labels: np.ndarray, frame: int) -> None:
    """labels: (slices, rows, columns). A stray click must not be taken for a ventricle."""
    slices = {part: np.count_nonzero((labels == part.label).any((1, 2))) for part in STRUCTURES.values()}
    for part, count in slices.items():
        if 0 < count < _LEAST_SLICES:
            raise Refusal(
                f"In frame {frame} the {part.name.lower()} is labelled in one slice only: "
                "label it from base to apex, or not at all."
            )
    if slices[STRUCTURES["myo"]] and not slices[STRUCTURES["lv"]]:
        raise Refusal(f"In frame {frame} the myocardium is labelled without its cavity: label the left ventricle too.")


def image_doubts(labels: np.ndarray, frame: int, voxels: np.ndarray) -> Iterator[Doubt]:
    """Refused where the wall does not lie on the images'. voxels: the cine's (frames, slices, rows, columns)."""
    cavity, wall = labels == LV, labels == WALL
    if not wall.any():
        return
    images = voxels[frame]
    fit = _fit(images, cavity, wall)
    flipped = [np.flip(images, axes) for axes in (0, 1, 2, (1, 2))]
    if images.shape[1] == images.shape[2]:
        flipped.append(images.swapaxes(1, 2))
    if fit < _LEAST_FIT or max(_fit(other, cavity, wall) for other in flipped) > fit + _BETTER_FLIPPED:
        raise Refusal(
            f"The labels of frame {frame} do not lie on the ventricle in the images: check that they are of this "
            "study and this frame, and that their array was not flipped."
        )
    if (fits := np.array([_fit(other, cavity, wall) for other in voxels])).max() > fit + _BETTER_LATER:
        yield Doubt(f"The labels of frame {frame} fit the images of frame {fits.argmax()} far better; check them.")


def network_doubts(labels: np.ndarray, frame: int, found: np.ndarray) -> Iterator[Doubt]:
    """Never a refusal, since it may be the network that is wrong. found: its labels of that frame."""
    for label, keys in _VENTRICLES:
        given, own, name = labels == label, found == label, STRUCTURES[keys[0]].name.lower()
        if not (given.any() and own.any()):
            continue
        missed = own.sum((1, 2))[~given.any((1, 2))]
        if missed.sum() > _UNLABELLED_SHARE * own.sum() or np.count_nonzero(missed) >= _UNLABELLED_SLICES:
            yield Doubt(f"In frame {frame} the {name} seems to reach slices that are not labelled; check them.", keys)
        elif 2 * (given & own).sum() < _LEAST_DICE * (given.sum() + own.sum()):
            yield Doubt(f"In frame {frame} the labels' {name} is far from the network's; check them.", keys)


def misfit_doubts(heart: BeatingHeart, labels: Mapping[int, np.ndarray], voxel_ml: float) -> Iterator[Doubt]:
    """Where a mesh does not hold what is labelled, as when it leaves out an island or bridges an empty slice."""
    for label, keys in _VENTRICLES:
        mesh, name = heart.meshes[keys[0]], STRUCTURES[keys[0]].name.lower()
        meshed = enclosed_volume(mesh.points, mesh.triangles) / 1000
        given = {frame: voxel_ml * np.count_nonzero(drawn == label) for frame, drawn in labels.items()}
        gap, frame = max((abs(meshed[frame] - ml) * bool(ml), frame) for frame, ml in given.items())
        if gap > _MISFIT * meshed.max():
            yield Doubt(
                f"In frame {frame} the {name} is labelled with {given[frame]:.0f} ml, but its mesh holds "
                f"{meshed[frame]:.0f} ml; look for stray marks and empty slices in the labels.",
                keys,
            )


def _fit(images: np.ndarray, cavity: np.ndarray, wall: np.ndarray) -> float:
    """From 0, where the cavity and the wall look alike, to 1, whichever is the brighter."""
    return abs(2 * contrast(images, cavity, wall) - 1)
