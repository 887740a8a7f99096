"""The files that every result has."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.progress import timed
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.vtp import write_vtp
from cardiac4d.measurements.segments import vertex_arrays
from cardiac4d.radial.embedding import images_around
from cardiac4d.results.export import write_exports
from cardiac4d.results.export.findings import Findings
from cardiac4d.results.layout import MESHES, REPORT, SCENE, heart_versions, mesh_paths
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.report.page import write_report
from cardiac4d.results.scene_writer import SceneWriter
from cardiac4d.results.tables import write_tables


def write_results(
    folder: Path,
    images: ImageSequence | RadialCase,
    heart: BeatingHeart,
    measurements: Measurements,
    provenance: Provenance,
    timings_s: dict[str, float],
    *,
    scene: SceneWriter | None = None,
    exports: Collection[str] = (),
    alongside: Iterable[Callable[[], None]] = (),
) -> Measurements:
    """Fill the empty folder that `results_folder` yields. Returns the measurements with any further warning.

    exports: keys of `export.FORMATS`. alongside: writes the method's own files, in other threads meanwhile.
    """
    findings = Findings(images, heart, measurements, provenance.edits)
    with timed(timings_s, "write"), ThreadPoolExecutor() as threads:
        saving = scene and threads.submit(_write_scene, scene, folder / SCENE, findings)
        jobs = [threads.submit(job) for job in alongside]
        _write_meshes(folder, heart, measurements)
        write_report(folder / REPORT, images, heart, measurements, provenance)
        for job in jobs:
            job.result()
        if saving and (warning := saving.result()):
            measurements = replace(measurements, warnings=(*measurements.warnings, warning))
            write_report(folder / REPORT, images, heart, measurements, provenance)
    if exports:
        with timed(timings_s, "export"):
            write_exports(exports, folder, findings)
    details = {
        "long_axis_lps": heart.long_axis.tolist(),
        "slice_shifts": heart.slice_shifts and heart.slice_shifts.to_json(),
        "timings_s": timings_s,
        **asdict(provenance),
    }
    write_tables(folder, measurements, details)
    return measurements


def _write_scene(scene: SceneWriter, path: Path, findings: Findings) -> str | None:
    images, heart = findings.images, findings.heart
    volumes = images_around(images, heart) if isinstance(images, RadialCase) else images
    return scene.write(path, volumes, heart, findings.measurements, findings.edits)


def _write_meshes(folder: Path, heart: BeatingHeart, measurements: Measurements) -> None:
    arrays = vertex_arrays(measurements.segments, heart) if measurements.segments else None
    for ending, version in heart_versions(heart).items():
        (folder / f"{MESHES}{ending}").mkdir()
        for key, mesh in version.meshes.items():
            write_vtp(mesh, mesh_paths(folder, key, heart.frames, ending), arrays if key == "myo" else None)
