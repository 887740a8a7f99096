"""A results folder, read back. This runs inside Slicer, so it needs only numpy and VTK."""

import json
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart, SliceShifts
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.io.vtp import read_vtp
from cardiac4d.measurements.measure import standing_warnings
from cardiac4d.results.layout import MEASUREMENTS, MESHES, mesh_paths
from cardiac4d.results.manifest import is_intact, read_manifest
from cardiac4d.results.tables import TABLES, read_tables


def read_results(folder: Path) -> tuple[BeatingHeart, Measurements]:
    """The heart and its measurements; refused unless the files that hold them are all as they were written."""
    listed = read_manifest(folder)
    if MEASUREMENTS not in listed:
        raise Refusal(f"{folder} holds no finished results; run the analysis into it, or choose another folder.")
    for name, checksum in sorted(listed.items()):
        if (name in TABLES or name.startswith(f"{MESHES}/")) and not is_intact(folder, name, checksum):
            raise Refusal(f"{folder / name} is missing or was changed; run the analysis again.")

    if "frames_received" in json.loads((folder / MEASUREMENTS).read_bytes()):
        raise Refusal(f"{folder} holds a live run; give its `beat` folder instead.")

    measurements, document = read_tables(folder)
    keys = [key for key in STRUCTURES if mesh_paths(folder, key, 1)[0].exists()]
    heart = BeatingHeart(
        meshes={key: read_vtp(mesh_paths(folder, key, measurements.frames)) for key in keys},
        long_axis=np.array(document["long_axis_lps"]),
        times_ms=measurements.times_ms,
        ed_frame=measurements.ed_frame,
        es_frame=measurements.es_frame,
        warnings=standing_warnings(measurements),
        determined=measurements.determined,
        slice_shifts=SliceShifts.from_json(shifts) if (shifts := document.get("slice_shifts")) else None,
        drawn_frames=measurements.drawn_frames,
    )
    return heart, measurements
