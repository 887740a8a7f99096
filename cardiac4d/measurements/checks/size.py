"""Whether a heart can have this size and shape, at any age from the first trimester on."""

from collections.abc import Iterator

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.structures import LV, MYO, RV, with_wall
from cardiac4d.core.volume_curve import beats_in

_POSSIBLE_ML, _LIKELY_ML = (0.002, 1500), (0.02, 600)  # the LV at its fullest
_FETAL_ML, _ADULT_BEAT_MS = 5, (700, 2000)
_POSSIBLE_WALL, _LIKELY_WALL = (0.05, 8), (0.2, 3)  # its volume over the cavity's
_LIKELY_LENGTH = (0.7, 3.2)  # the cavity's, over its width
_LIKELY_RV = (0.15, 5)  # its volume over the LV's


def size_doubts(heart: BeatingHeart, measurements: Measurements) -> Iterator[Doubt]:
    frame = int(measurements.volumes_ml[LV].argmax())
    volumes_ml = {key: float(curve[frame]) for key, curve in measurements.volumes_ml.items()}
    lv_ml, size = volumes_ml[LV], ml_text(volumes_ml[LV])
    wall = volumes_ml.get(MYO, lv_ml) / lv_ml  # one that was assumed is not judged
    if not _within(lv_ml, _POSSIBLE_ML):
        raise Refusal(f"No left ventricle holds {size}; correct the size of the pixels, or their unit.")
    if not _within(wall, _POSSIBLE_WALL):
        raise Refusal(
            f"No heart has a wall of {wall:.2g} times its cavity's volume; check that the images show a left ventricle."
        )

    if not _within(lv_ml, _LIKELY_ML):
        yield Doubt(f"A left ventricle of {size} is hardly possible; check the size of the pixels, and their unit.")
    elif lv_ml < _FETAL_ML and _within(_beat_ms(measurements), _ADULT_BEAT_MS):
        yield Doubt(
            f"A left ventricle of {size} is a fetus's, but it beats as slowly as an adult's; "
            "check the size of the pixels, and their unit."
        )
    if not _within(wall, _LIKELY_WALL):
        yield Doubt(
            f"The wall has {wall:.2g} times the cavity's volume, which is rare; check the contours.", with_wall(LV)
        )
    length_mm = np.ptp(heart.meshes[LV].points[frame] @ heart.long_axis)
    width_mm = np.sqrt(6000 * lv_ml / np.pi / length_mm)  # of the spheroid with that length and volume
    if not _within(length_mm / width_mm, _LIKELY_LENGTH):
        yield Doubt(
            f"The left ventricle is {length_mm:.0f} mm long and {width_mm:.0f} mm wide, which is an unlikely shape; "
            "check the spacing, and that the images show all of it."
        )
    if RV in volumes_ml and not _within(share := volumes_ml[RV] / lv_ml, _LIKELY_RV):
        yield Doubt(f"The right ventricle is {share:.2g} times the size of the left; check its contours.", [RV])


def ml_text(volume_ml: float) -> str:
    return f"{volume_ml:.0f} ml" if volume_ml >= 10 else f"{volume_ml:.2g} ml"


def _beat_ms(measurements: Measurements) -> float:
    """The time that the frames span, over the number of times that the ventricle empties; 0 where unknown."""
    if measurements.times_ms is None:
        return 0
    curve = measurements.volumes_ml[LV]
    return np.ptp(measurements.times_ms) * len(curve) / (len(curve) - 1) / round(beats_in(curve))


def _within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= value <= bounds[1]
