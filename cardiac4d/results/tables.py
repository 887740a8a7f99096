"""The numbers in a results folder, out and in."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from cardiac4d.function.measurements import Measurements
from cardiac4d.results.layout import FORMAT_VERSION, MEASUREMENTS, TRUTH, VOLUMES
from cardiac4d.structures import STRUCTURES


def write_tables(folder: Path, measurements: Measurements, details: dict[str, Any]) -> None:
    """details: further entries of measurements.json, such as timings and versions."""
    curves = [measurements.times_ms, *(measurements.volumes_ml.get(key) for key in STRUCTURES)]
    with (folder / VOLUMES).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["frame", "time_ms", *(f"{key}_ml" for key in STRUCTURES)])
        for frame in range(measurements.frames):  # seven digits are all that the meshes' points have
            writer.writerow([frame, *("" if curve is None else f"{curve[frame]:.7g}" for curve in curves)])

    ventricles = {
        key: {name: getattr(ventricle, name) for name in ("edv_ml", "esv_ml", "sv_ml", "ef_percent")}
        for key, ventricle in measurements.ventricles.items()
    }
    ventricles["lv"] |= {name: getattr(measurements, name) for name in ("mass_g", "gls_percent", "gcs_percent")}
    document = {
        "format_version": FORMAT_VERSION,
        "ed_frame": measurements.ed_frame,
        "es_frame": measurements.es_frame,
        **ventricles,
        "warnings": measurements.warnings,
        **details,
    }
    (folder / MEASUREMENTS).write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_tables(folder: Path) -> tuple[Measurements, dict[str, Any]]:
    """The measurements, and all of measurements.json."""
    document = json.loads((folder / MEASUREMENTS).read_bytes())
    with (folder / VOLUMES).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    curves = {column: np.array([float(row[column]) for row in rows]) for column, cell in rows[0].items() if cell}
    measurements = Measurements(
        volumes_ml={key: curves[f"{key}_ml"] for key in STRUCTURES if f"{key}_ml" in curves},
        times_ms=curves.get("time_ms"),
        ed_frame=document["ed_frame"],
        es_frame=document["es_frame"],
        gls_percent=document["lv"]["gls_percent"],
        gcs_percent=document["lv"]["gcs_percent"],
        warnings=tuple(document["warnings"]),
    )
    return measurements, document


def write_truth(folder: Path, measurements: Measurements, truth: Measurements) -> None:
    """A phantom's true values beside the measured."""
    with (folder / TRUTH).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["measurement", "unit", "measured", "true"])
        for measured, true in zip(measurements.rows(), truth.rows(), strict=True):
            writer.writerow([measured.name, measured.unit, measured.text, true.text])
