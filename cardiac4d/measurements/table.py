"""Every number of a study as one list, with the doubts about each."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cardiac4d.core.errors import Doubt
from cardiac4d.measurements.rates import beat_of_frames_ms, peak_rates_ml_per_s
from cardiac4d.measurements.segments import APEX

if TYPE_CHECKING:
    from cardiac4d.measurements.measurements import Measurements

INDEXED = "_per_m2"
_PLACES = {"%": 1, "bpm": 0, "cm": 0}


@dataclass(frozen=True)
class Row:
    """One line of the table.

    structure: its key in `STRUCTURES`, or "" for the patient. key: its path in measurements.json.
    estimate: the input supports it only roughly, so it must be marked wherever it is shown.
    doubts: the warnings about it. note: those two in a few words, with the warnings by number from 1.
    """

    structure: str
    name: str
    value: float
    unit: str
    key: str = ""
    estimate: bool = False
    doubts: tuple[str, ...] = ()
    note: str = ""

    @property
    def text(self) -> str:
        return number_text(self.value, self.unit)


def number_text(value: float, unit: str) -> str:
    """To one decimal; sizes keep three significant digits, as a fetal heart needs."""
    if unit in _PLACES or not value:
        return f"{value:.{_PLACES.get(unit, 1)}f}"
    return f"{value:.{max(unit != 'ml/s', 2 - math.floor(math.log10(abs(value)))):d}f}"


def _blank(structure: str, key: str, name: str, unit: str, *, indexed: bool = False) -> list[Row]:
    row = Row(structure, name, math.nan, unit, key)
    return [row, replace(row, name=f"{name}, indexed", unit=f"{unit}/m²", key=key + INDEXED)] if indexed else [row]


def _ventricle(key: str) -> list[Row]:
    side = key.upper()
    return [
        *_blank(key, f"{key}.ef_percent", f"{side} ejection fraction", "%"),
        *_blank(key, f"{key}.edv_ml", f"{side} end-diastolic volume", "ml", indexed=True),
        *_blank(key, f"{key}.esv_ml", f"{side} end-systolic volume", "ml", indexed=True),
        *_blank(key, f"{key}.sv_ml", f"{side} stroke volume", "ml", indexed=True),
        *_blank(key, f"{key}.co_l_per_min", f"{side} cardiac output", "l/min", indexed=True),
    ]


_ROWS = (
    *_ventricle("lv"),
    *_blank("lv", "lv.peak_ejection_ml_per_s", "LV peak ejection rate", "ml/s"),
    *_blank("lv", "lv.peak_filling_ml_per_s", "LV peak filling rate", "ml/s"),
    *_blank("myo", "lv.mass_g", "LV mass", "g", indexed=True),
    *_blank("myo", "lv.wall_mm", "LV mean wall thickness at ED", "mm"),
    *_blank("myo", "lv.gls_percent", "LV global longitudinal strain", "%"),
    *_blank("myo", "lv.gcs_percent", "LV global circumferential strain", "%"),
    *_blank("myo", "lv.grs_percent", "LV global radial strain", "%"),
    *_ventricle("rv"),
    *_blank("", "heart_rate_bpm", "Heart rate", "bpm"),
    *_blank("", "height_cm", "Height", "cm"),
    *_blank("", "weight_kg", "Weight", "kg"),
    *_blank("", "bsa_m2", "Body surface area", "m²"),
)
KEYS = tuple(row.key for row in _ROWS)
_STRAIN_KEYS = ("lv.gls_percent", "lv.gcs_percent", "lv.grs_percent")


def table_rows(measurements: "Measurements") -> list[Row]:
    """Those that could be measured."""
    values, estimates = _values(measurements), _estimates(measurements)
    rows = []
    for row in _ROWS:
        if (value := values.get(row.key)) is None or not math.isfinite(value):
            continue
        # A strain is measured on the cavity's axis and levels.
        doubts = doubts_about(measurements, {"myo", "lv"} if row.key in _STRAIN_KEYS else {row.structure})
        estimate = row.key.removesuffix(INDEXED) in estimates
        note = "; ".join(filter(None, ("estimate" * estimate, see_warnings(doubts))))
        rows.append(replace(row, value=value, estimate=estimate, doubts=tuple(doubts.values()), note=note))
    return rows


def with_indexed(rows: list[Row]) -> list[tuple[Row, Row | None]]:
    """Each value beside the same for a square metre of body surface, where there is one."""
    by_key = {row.key: row for row in rows}
    return [(row, by_key.get(row.key + INDEXED)) for row in rows if not row.key.endswith(INDEXED)]


def doubts_about(measurements: "Measurements", structures: set[str]) -> dict[int, str]:
    """By their number among the warnings, from 1."""
    numbered = enumerate(measurements.warnings, 1)
    return {number: doubt for number, doubt in numbered if isinstance(doubt, Doubt) and doubt.structures & structures}


def see_warnings(doubts: dict[int, str]) -> str:
    return f"see warning{'s' * (len(doubts) > 1)} {', '.join(map(str, doubts))}" if doubts else ""


def _values(measurements: "Measurements") -> dict[str, float | None]:
    lv, times_ms, ed_frame = measurements.volumes_ml["lv"], measurements.times_ms, measurements.ed_frame
    beat_ms = measurements.beat_ms or beat_of_frames_ms(lv, times_ms)
    values: dict[str, float | None] = {"heart_rate_bpm": beat_ms and 60_000 / beat_ms}
    for key, ventricle in measurements.ventricles.items():
        values |= {f"{key}.{name}": getattr(ventricle, name) for name in ("ef_percent", "edv_ml", "esv_ml", "sv_ml")}
        values[f"{key}.co_l_per_min"] = beat_ms and 60 * ventricle.sv_ml / beat_ms
    values |= {key: getattr(measurements, key.removeprefix("lv.")) for key in ("lv.mass_g", *_STRAIN_KEYS)}
    values["lv.peak_ejection_ml_per_s"], values["lv.peak_filling_ml_per_s"] = peak_rates_ml_per_s(
        lv, times_ms, ed_frame, measurements.es_frame
    )
    if measurements.segments and np.isfinite(wall_mm := measurements.segments.thickness_mm[ed_frame, :APEX]).any():
        values["lv.wall_mm"] = float(np.nanmean(wall_mm))
    if bsa_m2 := measurements.bsa_m2:
        values |= {key + INDEXED: value / bsa_m2 for key, value in values.items() if value is not None}
        values["bsa_m2"], (values["height_cm"], values["weight_kg"]) = bsa_m2, measurements.size
    return values


def _estimates(measurements: "Measurements") -> set[str]:
    timed_by_frames = () if measurements.beat_ms else ("heart_rate_bpm", "lv.co_l_per_min", "rv.co_l_per_min")
    return {*timed_by_frames, *(["lv.gls_percent", "lv.grs_percent"] if measurements.from_short_axis else [])}
