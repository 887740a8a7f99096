"""A run's results folder: the whole run's tables, its last frames' meshes, and the beat that stands for it."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import affine_transform

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Measurements
from cardiac4d.io.labels import write_labels
from cardiac4d.io.vtp import write_vtp
from cardiac4d.live.beats import Beat, moved
from cardiac4d.live.session import Session
from cardiac4d.live.summary import beat_warnings, reported_beat, run_entries, run_warnings
from cardiac4d.measurements.checks.review import review_anatomy
from cardiac4d.measurements.measure import measure
from cardiac4d.results.layout import BEAT, FORMAT_VERSION, LABELS, MEASUREMENTS, MESHES, REPORT, SCENE, mesh_path
from cardiac4d.results.manifest import write_manifest
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.scene_writer import SceneWriter
from cardiac4d.results.write import write_results

_NO_BEAT = "No whole beat was seen; send slices that cut the left ventricle across its axis, for two beats or more."


def write_run(
    folder: Path,
    session: Session,
    stack: ImageSequence,
    provenance: Provenance,
    timings_s: dict[str, float],
    scene: SceneWriter | None,
) -> tuple[Measurements | None, dict[str, Any]]:
    """Complete the folder that holds the run's journal. Returns the beat's measurements, and measurements.json."""
    heart, beat = session.follower.heart, reported_beat(session)
    by_row = {moment.row: moment for moment in (*session.finder.moments, *(beat.moments if beat else ()))}
    if rows := sorted(by_row):
        _write_frames(folder, moved(heart, [by_row[row] for row in rows]), rows, stack)

    warnings = (*stack.warnings, *heart.warnings, *run_warnings(session))
    try:
        if beat is None:
            raise Refusal(_NO_BEAT)
        heart = replace(heart, warnings=(*beat_warnings(session, beat), *warnings))
        measurements, document = _write_beat(folder, heart, beat, stack, provenance, timings_s, scene)
    except Refusal as refusal:  # a run cannot be repeated, so its volumes are kept all the same
        measurements, document = None, _without_numbers((str(refusal), *warnings), provenance, timings_s)
    document |= run_entries(session) | {"mesh_frames": rows}
    (folder / MEASUREMENTS).write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    return measurements, document


def _write_frames(folder: Path, heart: BeatingHeart, rows: list[int], stack: ImageSequence) -> None:
    (folder / MESHES).mkdir()
    for key, mesh in heart.meshes.items():
        write_vtp(mesh, [mesh_path(folder, key, row) for row in rows])
    write_labels(heart, replace(stack, times_ms=None), folder / LABELS)


def _write_beat(
    folder: Path,
    heart: BeatingHeart,
    beat: Beat,
    stack: ImageSequence,
    provenance: Provenance,
    timings_s: dict[str, float],
    scene: SceneWriter | None,
) -> tuple[Measurements, dict[str, Any]]:
    """As an ordinary results folder inside the run's, but for its report and scene, which serve the whole run."""
    times_ms = np.array([moment.time_ms - beat.moments[0].time_ms for moment in beat.moments])
    heart = replace(moved(heart, beat.moments), ed_frame=beat.ed, es_frame=beat.es)
    if beat.rate_bpm:
        heart = replace(heart, times_ms=times_ms)
    size = stack.height_cm, stack.weight_kg
    measurements = measure(heart, header_size=size, beat_ms=beat.length_ms if beat.rate_bpm else None)
    measurements = review_anatomy(heart, measurements, stack)

    inner = folder / BEAT
    inner.mkdir()
    images = replace(_pictures(beat), times_ms=heart.times_ms)
    measurements = write_results(inner, images, heart, measurements, provenance, timings_s, scene=scene)
    for name in (REPORT, SCENE):
        if (inner / name).exists():
            (inner / name).rename(folder / name)
    write_manifest(inner)

    document = json.loads((inner / MEASUREMENTS).read_bytes())
    del document["basis"]  # it counts frames as the inner folder does
    rows = [moment.row for moment in beat.moments]
    return measurements, document | {"ed_frame": rows[beat.ed], "es_frame": rows[beat.es], "beat_frames": rows}


def _pictures(beat: Beat) -> ImageSequence:
    """The live pictures on the plane that was seen at ED. Where a later slice has left that plane, they are black."""
    plane = beat.moments[beat.ed].picture
    frames = [
        affine_transform(
            moment.picture.pixels.T[..., None].astype(np.float32),
            np.linalg.solve(moment.picture.index_to_lps, plane.index_to_lps),
            output_shape=(*plane.pixels.T.shape, 1),
            order=0,
            mode="grid-constant",
        ).T
        for moment in beat.moments
    ]
    return ImageSequence(np.stack(frames), plane.index_to_lps, kind="live")


def _without_numbers(warnings: tuple[str, ...], provenance: Provenance, timings_s: dict[str, float]) -> dict[str, Any]:
    ventricle = dict.fromkeys(("edv_ml", "esv_ml", "sv_ml", "ef_percent"))
    return {
        "format_version": FORMAT_VERSION,
        "ed_frame": None,
        "es_frame": None,
        "lv": ventricle | dict.fromkeys(("mass_g", "gls_percent")),
        "rv": ventricle,
        "warnings": warnings,
        "timings_s": timings_s,
        **asdict(provenance),
    }
