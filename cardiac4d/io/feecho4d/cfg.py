"""`<case>_info.cfg`: FeEcho4D's sections, and one of our own for the patient's geometry and the times."""

import json
import re
from configparser import ConfigParser
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.reading import decoding

SUFFIX = "_info.cfg"
VERSION = 1
_OURS = "cardiac4d"
_QUOTES = "\"'"


@dataclass(frozen=True)
class CaseInfo:
    """As in `RadialCase`; None where the file does not say."""

    pixel_mm: tuple[float, float]
    frames: int | None
    slices: int | None
    ed_frame: int | None
    es_frame: int | None
    to_lps: np.ndarray
    times_ms: np.ndarray | None
    warnings: tuple[str, ...]


def read_cfg(path: Path) -> CaseInfo:
    cfg = ConfigParser(interpolation=None, allow_no_value=True)

    def stated(key: str) -> str:
        """In whichever section, since no key has two meanings."""
        values = {re.split("[#;]", cfg[name][key])[0].strip().strip(_QUOTES) for name in cfg if cfg[name].get(key)}
        if len(values) > 1:
            raise Refusal(f"{path.name} gives {key} two values: keep one of them.")
        return "".join(values)

    def count(key: str, start: int = 0) -> int | None:
        return int(re.sub(r"[.,]0*$", "", stated(key))) - start if stated(key) else None

    def ours(key: str, default: object = None) -> list:
        return json.loads(cfg.get(_OURS, key, fallback=json.dumps(default)))

    with decoding(f"{path.name} cannot be read: it needs x_mm and y_mm under [spacing], and whole frame numbers."):
        text = path.read_text("utf-8-sig", "replace")
        lines = [line.strip() for line in ("[case]", *text.splitlines())]
        cfg.read_file(line.lower().replace(" ", "") if line.startswith("[") else line for line in lines)
        if cfg.getint(_OURS, "version", fallback=VERSION) > VERSION:
            raise Refusal(f"{path.name} was written by a later Cardiac4D: update this one.")
        x, y = stated("x_mm"), stated("y_mm")
        x_mm, y_mm = float(x.replace(",", ".")), float(y.replace(",", "."))
        if x_mm != y_mm and x.startswith(y) and text.endswith(f"y_mm = {y}"):
            raise Refusal(f"{path.name} seems cut short within y_mm: copy it again or, if it is right, end that line.")
        times_ms = ours("times_ms")
        info = CaseInfo(
            (x_mm, y_mm),
            count("num_frames"),
            count("num_slices"),
            count("ED_time", 1),
            count("ES_time", 1),
            np.array(ours("to_lps", np.eye(4).tolist()), float).reshape(4, 4),
            None if times_ms is None else np.array(times_ms, float).ravel(),
            tuple(map(str, ours("warnings", []))),
        )
    if not all(0.01 <= mm <= 5 for mm in info.pixel_mm):
        raise Refusal(f"Pixels of {x_mm:g} x {y_mm:g} mm cannot be those of an echo: correct them in {path.name}.")
    turn = info.to_lps[:3, :3]
    if (
        not (np.isfinite(info.to_lps).all() and np.allclose(turn.T @ turn, np.eye(3), atol=1e-4))
        or np.linalg.det(turn) < 0
    ):
        raise Refusal(f"to_lps in {path.name} is not a turn and a shift: slice the volume again, or delete that line.")
    return info


def cfg_text(case: RadialCase) -> str:
    x_mm, y_mm = map(float, case.pixel_mm)
    sections: dict[str, dict] = {
        "spacing": {"x_mm": x_mm, "y_mm": y_mm, "z_mm": x_mm},
        "temporal": {
            "num_frames": case.frames,
            "ED_time": None if case.ed_frame is None else int(case.ed_frame) + 1,
            "ES_time": None if case.es_frame is None else int(case.es_frame) + 1,
        },
        _OURS: {
            "version": VERSION,
            "num_slices": case.slices,
            "to_lps": case.to_lps.tolist(),
            "times_ms": None if case.times_ms is None else case.times_ms.tolist(),
            "warnings": case.warnings or None,
        },
    }
    lines = [f"patient = {' '.join(case.name.split())}"]
    for section, values in sections.items():
        lines += ["", f"[{section}]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in values.items() if value is not None]
    return "\n".join([*lines, ""])
