"""Whether the slices of a cine beat together. If each starts at its own phase, their sum hardly beats at all."""

from collections.abc import Iterator

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.geometry.rasterise import section_moments

_LEAST, _POOR = 0.4, 0.7


def synchrony(heart: BeatingHeart, stack: ImageSequence) -> float:
    """The range of the cavity's summed sections over the sum of their ranges: 1 where all peak together."""
    areas = np.stack([section_moments(heart.meshes["lv"], frame, stack)[:, 0] for frame in range(heart.frames)])
    return float(np.ptp(areas.sum(1)) / np.ptp(areas, axis=0).sum())


def synchrony_doubts(heart: BeatingHeart, stack: ImageSequence) -> Iterator[Doubt]:
    found = synchrony(heart, stack)
    if found < _LEAST:
        raise Refusal("Each slice beats at its own time: give a cine whose slices all start at the same phase.")
    if found < _POOR:
        yield Doubt(
            "The slices do not beat together; unless the heart itself does not, they start at different phases, "
            "and the ejection fractions are too low."
        )
