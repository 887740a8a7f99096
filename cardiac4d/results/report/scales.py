"""Round axes, and the colours of the wall's maps, which the report and Slicer share."""

import math
from dataclasses import dataclass

import numpy as np

from cardiac4d.core.measurements import Segments

UNMEASURED = (190, 190, 190)
# Nine of the colours of viridis, which runs evenly from dark to light and suggests no normal range.
_VIRIDIS = bytes.fromhex("440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725")
_COLOURS = np.frombuffer(_VIRIDIS, np.uint8).reshape(-1, 3)


def round_step(span: float) -> float:
    """The least of 1, 2 and 5 times a power of ten that covers the span in six steps."""
    power = 10 ** math.floor(math.log10(span / 6))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if 6 * factor * power >= span)


def round_ticks(values: np.ndarray) -> np.ndarray:
    """Evenly spaced, from below to above both 0 and all the values that are not NaN."""
    low, high = np.nanmin(values, initial=0), np.nanmax(values, initial=0)
    step = round_step(high - low or 1)
    return np.arange(math.floor(low / step), max(math.ceil(high / step), low == high) + 1) * step


def palette(shares: np.ndarray) -> np.ndarray:
    """(..., 3) uint8 for (...) from 0 to 1, or NaN."""
    stops = np.linspace(0, 1, len(_COLOURS))
    colours = np.stack([np.interp(shares, stops, channel) for channel in _COLOURS.T], axis=-1)
    return np.where(np.isnan(colours), UNMEASURED, colours).round().astype(np.uint8)


@dataclass(frozen=True)
class WallMap:
    """values: (frames, segments). The colours span the whole cycle's."""

    name: str
    unit: str
    values: np.ndarray

    @property
    def ticks(self) -> np.ndarray:
        return round_ticks(self.values)

    def colours(self, frame: int) -> np.ndarray:
        """(segments, 3), uint8."""
        return palette((self.values[frame] - self.ticks[0]) / np.ptp(self.ticks))

    def texts(self, frame: int) -> list[str]:
        places = 0 if self.unit == "%" else 1
        return [f"{value:z.{places}f}" if np.isfinite(value) else "n/a" for value in self.values[frame]]


def wall_maps(segments: Segments, ed_frame: int) -> dict[str, WallMap]:
    """By the name of their array on the wall's mesh."""
    return {
        "thickness_mm": WallMap("Wall thickness", "mm", segments.thickness_mm),
        "thickening_percent": WallMap("Wall thickening", "%", segments.thickening_percent(ed_frame)),
    }
