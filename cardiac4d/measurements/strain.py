"""Global strains, as the changes of three lengths of the wall; and its thickness by segment."""

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.measurements.segments import Segments, orient, segment_means
from cardiac4d.measurements.short_axis import MIDDLE, Cavity
from cardiac4d.measurements.thickness import RAY_ANGLES, wall_thickness
from cardiac4d.measurements.wall_length import wall_lengths


def measure_wall(heart: BeatingHeart, volumes_ml: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], Segments]:
    """For each of `STRAINS`, (frames,) values in proportion to its length; and the segments."""
    orientation, axes = orient(heart, int(volumes_ml["lv"].argmax()))
    cavities = [Cavity.of(heart.meshes["lv"], frame, axes) for frame in range(heart.frames)]
    thickness_mm, apex_mm = wall_thickness(heart.meshes["myo"], cavities, axes)
    lengths = {
        "longitudinal": wall_lengths(heart),
        "circumferential": np.array([cavity.girths[MIDDLE].mean() for cavity in cavities]),
        "radial": np.ma.masked_invalid(thickness_mm[:, MIDDLE]).mean(axis=(1, 2)).filled(np.nan),
    }
    if heart.from_short_axis:
        # The slices fix the wall's length only to a slice. Muscle keeps its volume, so the length over the volume
        # that the wall seems to have is a second estimate. The two err in opposite ways: take their geometric mean.
        lengths["longitudinal"] /= np.sqrt(volumes_ml["myo"])
        apex_mm[:] = np.nan  # no slice crosses the wall there
    by_segment = np.column_stack([segment_means(thickness_mm, RAY_ANGLES), np.where(apex_mm > 0, apex_mm, np.nan)])
    return lengths, Segments(by_segment, orientation, axes[0])


def strain_percent(lengths: np.ndarray, ed_frame: int) -> np.ndarray:
    """(frames,): negative for shortening."""
    return 100 * (lengths / lengths[ed_frame] - 1)
