"""Whether the meshes agree with the pictures: the cavity must lie on blood, and the wall on muscle."""

from collections.abc import Iterator

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal

# Of `contrast`, counted so that 1 is the right way round.
_LEAST_IN_MRI, _POOR_IN_MRI = 0.65, 0.85
_POOR_IN_ECHO = 0.55


def contrast(pictures: np.ndarray, cavity: np.ndarray, wall: np.ndarray) -> float:
    """The chance that a pixel of the cavity is brighter than one of the wall in the same slice; 0.5 for no contrast.

    All are (slices, rows, columns); cavity and wall are boolean.
    """
    brighter, pixels = 0.5, 1
    for picture, inside, around in zip(pictures, cavity, wall, strict=True):
        blood, muscle = picture[inside], np.sort(picture[around])
        if len(muscle):
            ranks = np.searchsorted(muscle, blood, "left") + np.searchsorted(muscle, blood, "right")
            brighter, pixels = brighter + ranks.sum() / (2 * len(muscle)), pixels + len(blood)
    return brighter / pixels


def mri_doubts(pictures: np.ndarray, cavity: np.ndarray, wall: np.ndarray, labelled: bool = False) -> Iterator[Doubt]:
    """labelled: a person has said where the ventricle is, so it is not refused."""
    found = contrast(pictures, cavity, wall)
    if found < _LEAST_IN_MRI and not labelled:
        raise Refusal(
            "What was outlined is no brighter than its wall, so it is no ventricle or the contrast is inverted: "
            "give a bright-blood short-axis cine."
        )
    if found < _POOR_IN_MRI:
        yield Doubt("The cavity that was outlined is little brighter than its wall; check the outlines.")


def echo_doubts(pictures: np.ndarray, cavity: np.ndarray, wall: np.ndarray) -> Iterator[Doubt]:
    """Never a refusal: a person may have drawn this wall, and a contrast agent makes blood bright."""
    if 1 - contrast(pictures, cavity, wall) < _POOR_IN_ECHO:
        yield Doubt("The cavity that was outlined is hardly darker than its wall; check that it lies on the ventricle.")
