"""The size of an echo's voxels, for the formats that name no unit of length."""

from dataclasses import replace

import numpy as np

from cardiac4d.core.images import ImageSequence

SPACING_RANGE_MM = (0.02, 3.0)

_MM = {"millimetres": 1.0, "centimetres": 10.0, "metres": 1e3, "microns": 1e-3}


def is_echo_spacing(spacing_mm: np.ndarray) -> bool:
    return bool(SPACING_RANGE_MM[0] <= spacing_mm.min() and spacing_mm.max() <= SPACING_RANGE_MM[1])


def with_found_unit(sequence: ImageSequence) -> ImageSequence:
    """In millimetres, where only metres or only microns make the numbers an echo's; otherwise as it is."""
    units = [unit for unit, mm in _MM.items() if is_echo_spacing(sequence.spacing_mm * mm)]
    if units not in (["metres"], ["microns"]):
        return sequence
    index_to_lps = np.diag([_MM[units[0]]] * 3 + [1]) @ sequence.index_to_lps
    choice = f"The file names no unit of length; it was read in {units[0]}, the only one that fits an echo."
    return replace(sequence, index_to_lps=index_to_lps, warnings=(*sequence.warnings, choice))
