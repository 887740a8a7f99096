"""The numbers in a results folder, out and in."""

import csv
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from cardiac4d.core.errors import Doubt
from cardiac4d.core.heart import BY_A_STACK, Determined
from cardiac4d.core.measurements import SEGMENTS, STRAINS, Choices, Measurements, Segments
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.results.layout import FORMAT_VERSION, MEASUREMENTS, STRAIN, THICKNESS, TRUTH, VOLUMES

TABLES = (MEASUREMENTS, VOLUMES, STRAIN, THICKNESS)
_SEGMENT_COLUMNS = tuple(f"segment_{number}_mm" for number in range(1, SEGMENTS + 1))


def write_tables(folder: Path, measurements: Measurements, details: dict[str, Any]) -> None:
    """details: further entries of measurements.json, such as timings and versions. Its `edits` come first."""
    volumes = {f"{key}_ml": measurements.volumes_ml.get(key) for key in STRUCTURES}
    _write_curves(folder / VOLUMES, measurements, volumes)
    columns = _strain_columns(measurements.determined)
    _write_curves(
        folder / STRAIN, measurements, {columns[name]: measurements.strains_percent[name] for name in STRAINS}
    )
    if segments := measurements.segments:
        _write_curves(
            folder / THICKNESS, measurements, dict(zip(_SEGMENT_COLUMNS, segments.thickness_mm.T, strict=True))
        )

    document = {**_entries(measurements), **details, "edits": [*details.get("edits", ()), *measurements.edits]}
    (folder / MEASUREMENTS).write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_tables(folder: Path) -> tuple[Measurements, dict[str, Any]]:
    """The measurements, and the details that were written with them."""
    document = json.loads((folder / MEASUREMENTS).read_bytes())
    volumes, frames = _read_curves(folder / VOLUMES), (document["ed_frame"], document["es_frame"])
    basis = document.get("basis", {})  # earlier results have none, nor curves of strain and thickness
    determined = BY_A_STACK if basis.get("from_short_axis", "rv" in document) else Determined()
    determined = replace(determined, **basis.get("determined", {}))
    if basis:
        curves = _read_curves(folder / STRAIN)
        strains = {name: curves[column] for name, column in _strain_columns(determined).items()}
    else:
        strains = {name: np.full(len(volumes["frame"]), np.nan) for name in STRAINS}
        strains["longitudinal"][[*frames]] = 0, document["lv"]["gls_percent"]
        strains["circumferential"][[*frames]] = 0, document["lv"]["gcs_percent"]

    segments = None
    if wall := document.get("wall"):
        curves = _read_curves(folder / THICKNESS)
        thickness_mm = np.column_stack([curves[column] for column in _SEGMENT_COLUMNS])
        segments = Segments(thickness_mm, wall["orientation"], np.array(wall["lateral_lps"]))

    known = {column: curve for column, curve in volumes.items() if np.isfinite(curve).all()}
    doubts = {doubt["warning"]: Doubt(doubt["warning"], doubt["structures"]) for doubt in document.get("doubts", ())}
    measurements = Measurements(
        volumes_ml={key: known[f"{key}_ml"] for key in STRUCTURES if f"{key}_ml" in known},
        times_ms=known.get("time_ms"),
        ed_frame=frames[0],
        es_frame=frames[1],
        strains_percent=strains,
        found_frames=tuple(basis.get("found_frames", frames)),
        warnings=tuple(doubts.get(warning, warning) for warning in document["warnings"]),
        segments=segments,
        choices=Choices(**basis.get("choices", {})),
        header_size=tuple(basis.get("header_size", (None, None))),
        beat_ms=basis.get("beat_ms"),
        determined=determined,
        found_rv_frames=basis.get("found_rv_frames") and tuple(basis["found_rv_frames"]),
        drawn_frames=basis.get("drawn_frames") and tuple(basis["drawn_frames"]),
    )
    own = _entries(measurements)
    details = {key: value for key, value in document.items() if key not in own}
    return measurements, details | {
        "edits": [edit for edit in details.get("edits", ()) if edit not in measurements.edits]
    }


def write_truth(folder: Path, measurements: Measurements, truth: Measurements) -> None:
    """A phantom's true values beside the measured."""
    true_texts = {row.key: row.text for row in truth.rows()}
    with (folder / TRUTH).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["measurement", "unit", "measured", "true"])
        writer.writerows([row.name, row.unit, row.text, true_texts.get(row.key)] for row in measurements.rows())


def csv_cell(value: float | None) -> str:
    """Empty where unknown. Seven digits are all that the meshes' points have."""
    return "" if value is None or not np.isfinite(value) else f"{value:.7g}"


def _entries(measurements: Measurements) -> dict[str, Any]:
    rows = measurements.rows()
    entries: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "ed_frame": measurements.ed_frame,
        "es_frame": measurements.es_frame,
    }
    for row in rows:
        ventricle, _, name = row.key.rpartition(".")
        (entries.setdefault(ventricle, {}) if ventricle else entries)[name] = row.value
    if "rv" in entries:
        entries["rv"]["ed_frame"], entries["rv"]["es_frame"] = measurements.frames_of("rv")
    entries["estimates"] = [row.key for row in rows if row.estimate]
    entries["warnings"] = measurements.warnings
    entries["doubts"] = [
        {
            "warning": doubt,
            "structures": sorted(doubt.structures),
            "keys": [row.key for row in rows if doubt in row.doubts],
        }
        for doubt in measurements.warnings
        if isinstance(doubt, Doubt)
    ]
    if segments := measurements.segments:
        ed_frame, es_frame = measurements.ed_frame, measurements.es_frame
        entries["wall"] = {
            "orientation": segments.orientation,
            "lateral_lps": segments.lateral.tolist(),
            "segments": segments.names,
            "thickness_ed_mm": _listed(segments.thickness_mm[ed_frame]),
            "thickness_es_mm": _listed(segments.thickness_mm[es_frame]),
            "thickening_percent": _listed(segments.thickening_percent(ed_frame)[es_frame]),
        }
    names = ("found_frames", "drawn_frames", "header_size", "beat_ms", "found_rv_frames")
    entries["basis"] = {
        "choices": asdict(measurements.choices),
        "determined": asdict(measurements.determined),
        "from_short_axis": measurements.determined.length == "estimated",
        **{name: getattr(measurements, name) for name in names},
    }
    return entries


def _listed(values: np.ndarray) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in values]


def _strain_columns(determined: Determined) -> dict[str, str]:
    estimates = determined.estimated_strains
    return {name: f"{name}{'_estimate' * (name in estimates)}_percent" for name in STRAINS}


def _write_curves(path: Path, measurements: Measurements, curves: dict[str, Any]) -> None:
    """curves: (frames,) each, or None."""
    curves = {"time_ms": measurements.times_ms, **curves}
    unknown = np.full(measurements.frames, np.nan)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["frame", *curves])
        for frame, values in enumerate(np.column_stack([unknown if c is None else c for c in curves.values()])):
            writer.writerow([frame, *map(csv_cell, values)])


def _read_curves(path: Path) -> dict[str, np.ndarray]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {column: np.array([float(row[column] or "nan") for row in rows]) for column in rows[0]}
