"""What is measured on a beating heart."""

import math
from dataclasses import dataclass

import numpy as np

from cardiac4d.measurements.choices import NO_CHOICES, Choices
from cardiac4d.measurements.segments import Segments
from cardiac4d.measurements.table import Row, table_rows

MYOCARDIUM_G_PER_ML = 1.05
LEAST_BEAT = 0.02  # of the EDV: less than any living heart ejects
STRAINS = ("longitudinal", "circumferential", "radial")
SHORT_AXIS_ESTIMATES = ("longitudinal", "radial")  # the stack gives the length to a slice, the wall to a pixel
# No one's left ventricle is this small for their body, but a fetus's is for its mother's.
LEAST_EDV_ML_PER_M2 = 8

Size = tuple[float | None, float | None]  # height in cm, weight in kg


@dataclass(frozen=True)
class Ventricle:
    edv_ml: float
    esv_ml: float

    @property
    def sv_ml(self) -> float:
        return self.edv_ml - self.esv_ml

    @property
    def ef_percent(self) -> float:
        return 100 * self.sv_ml / self.edv_ml


@dataclass(frozen=True)
class Measurements:
    """Curves over the cycle, from which every number follows once ED and ES are chosen.

    volumes_ml: (frames,) for each of the heart's structures. times_ms: (frames,), or None where unknown.
    strains_percent: (frames,) for each of `STRAINS`, 0 at ED; NaN where not measured.
    found_frames: the ED and ES that the input or the method gave, whatever the user's `choices`.
    header_size, beat_ms: what the input states. from_short_axis, drawn_frames: as in `BeatingHeart`.
    """

    volumes_ml: dict[str, np.ndarray]
    times_ms: np.ndarray | None
    ed_frame: int
    es_frame: int
    strains_percent: dict[str, np.ndarray]
    found_frames: tuple[int, int]
    warnings: tuple[str, ...] = ()
    segments: Segments | None = None
    choices: Choices = NO_CHOICES
    header_size: Size = (None, None)
    beat_ms: float | None = None
    from_short_axis: bool = False
    drawn_frames: tuple[int, ...] | None = None

    @property
    def frames(self) -> int:
        return len(self.volumes_ml["lv"])

    @property
    def ventricles(self) -> dict[str, Ventricle]:
        """By key: "lv" and, where the heart has one, "rv". Both are measured at the same two frames."""
        return {
            key: Ventricle(float(self.volumes_ml[key][self.ed_frame]), float(self.volumes_ml[key][self.es_frame]))
            for key in ("lv", "rv")
            if key in self.volumes_ml
        }

    @property
    def mass_g(self) -> float:
        return MYOCARDIUM_G_PER_ML * float(self.volumes_ml["myo"][self.ed_frame])

    @property
    def gls_percent(self) -> float:
        return float(self.strains_percent["longitudinal"][self.es_frame])

    @property
    def gcs_percent(self) -> float:
        return float(self.strains_percent["circumferential"][self.es_frame])

    @property
    def grs_percent(self) -> float:
        return float(self.strains_percent["radial"][self.es_frame])

    @property
    def size(self) -> Size:
        """What the user typed, or else what the input states."""
        return self.choices.height_cm or self.header_size[0], self.choices.weight_kg or self.header_size[1]

    @property
    def bsa_m2(self) -> float | None:
        """Mosteller's body surface area; None without a height and a weight that can be those of the heart's owner."""
        height_cm, weight_kg = self.size
        if not (height_cm and weight_kg):
            return None
        area = math.sqrt(height_cm * weight_kg / 3600)
        return area if self.volumes_ml["lv"].max() / area >= LEAST_EDV_ML_PER_M2 else None

    @property
    def edits(self) -> tuple[str, ...]:
        """What the user changed, a sentence each."""
        phases = zip(("End-diastole", "End-systole"), self.found_frames, (self.ed_frame, self.es_frame), strict=True)
        edits = [
            f"{name} was changed from frame {found} to frame {now}." for name, found, now in phases if now != found
        ]
        typed = self.choices.height_cm, self.choices.weight_kg
        for name, unit, value, stated in zip(("height", "weight"), ("cm", "kg"), typed, self.header_size, strict=True):
            if value and value != stated:
                instead = f", in place of the header's {stated:g} {unit}" if stated else ""
                edits.append(f"The {name}, {value:g} {unit}, was typed in{instead}.")
        return tuple(edits)

    def rows(self) -> list[Row]:
        """The table, as the report, the scene and the terminal show it."""
        return table_rows(self)
