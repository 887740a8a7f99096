"""What is measured on a beating heart, and the table that users read."""

import math
from dataclasses import dataclass

import numpy as np

MYOCARDIUM_G_PER_ML = 1.05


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
class Row:
    """One line of the table. structure: its key in `STRUCTURES`."""

    structure: str
    name: str
    value: float
    unit: str

    @property
    def text(self) -> str:
        """The value to one decimal; volumes and masses keep three significant digits, as a fetal heart needs."""
        if self.unit == "%" or not self.value:
            return f"{self.value:.1f}"
        return f"{self.value:.{max(1, 2 - math.floor(math.log10(abs(self.value))))}f}"


@dataclass(frozen=True)
class Measurements:
    """volumes_ml: (frames,) for each of the heart's structures. times_ms: (frames,), or None where unknown."""

    volumes_ml: dict[str, np.ndarray]
    times_ms: np.ndarray | None
    ed_frame: int
    es_frame: int
    gls_percent: float
    gcs_percent: float
    warnings: tuple[str, ...] = ()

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

    def rows(self) -> list[Row]:
        """The table, as the report, the scene and the terminal show it."""
        rows = []
        for key, ventricle in self.ventricles.items():
            side = key.upper()
            rows += [
                Row(key, f"{side} ejection fraction", ventricle.ef_percent, "%"),
                Row(key, f"{side} end-diastolic volume", ventricle.edv_ml, "ml"),
                Row(key, f"{side} end-systolic volume", ventricle.esv_ml, "ml"),
                Row(key, f"{side} stroke volume", ventricle.sv_ml, "ml"),
            ]
            if key == "lv":
                rows += [
                    Row("myo", "LV mass", self.mass_g, "g"),
                    Row("myo", "LV global longitudinal strain", self.gls_percent, "%"),
                    Row("myo", "LV global circumferential strain", self.gcs_percent, "%"),
                ]
        return rows
