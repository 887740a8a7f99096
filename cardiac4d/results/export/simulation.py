"""The ventricles at ED for a simulation, as VTK's files in LPS millimetres and as openCARP's in micrometres."""

from pathlib import Path

import numpy as np

from cardiac4d.core.result import Result
from cardiac4d.io.vtp import write_cells
from cardiac4d.results.export.ventricles import SURFACES, SimulationMesh, ventricles
from cardiac4d.results.layout import SIMULATION


def write(folder: Path, result: Result) -> None:
    measurements, target = result.measurements, folder / SIMULATION
    lateral = measurements.segments.lateral if measurements.segments else None
    mesh = ventricles(result.heart.aligned, measurements.ed_frame, lateral)
    target.mkdir()
    by_cell = {"region": mesh.in_rv.astype(np.int32) + 1, "fibre": mesh.fibres, "sheet": mesh.sheets}
    write_cells(target / "ventricles.vtu", mesh.nodes, mesh.tets, mesh.coordinates, by_cell)
    write_cells(target / "surfaces.vtu", mesh.nodes, mesh.faces, {}, {"surface": mesh.surface + 1})
    _write_opencarp(target, mesh)


def _write_opencarp(folder: Path, mesh: SimulationMesh) -> None:
    def table(name: str, header: object, row: str, values: np.ndarray) -> None:
        text = f"{row}\n" * len(values) % tuple(values.ravel().tolist())
        (folder / name).write_text(f"{header}\n{text}" if header else text, encoding="ascii", newline="\n")

    table("ventricles.pts", len(mesh.nodes), "%.1f %.1f %.1f", 1000 * mesh.nodes)
    table("ventricles.elem", len(mesh.tets), "Tt %d %d %d %d %d", np.column_stack([mesh.tets, mesh.in_rv + 1]))
    table("ventricles.lon", 2, " ".join(["%.5f"] * 6), np.hstack([mesh.fibres, mesh.sheets]))
    for name, values in mesh.coordinates.items():
        table(f"{name}.dat", None, "%.5f", values)
    for number in np.unique(mesh.surface):
        faces = mesh.faces[mesh.surface == number]
        table(f"{SURFACES[number]}.surf", len(faces), "Tr %d %d %d", faces)
        table(f"{SURFACES[number]}.vtx", f"{len(np.unique(faces))}\nintra", "%d", np.unique(faces))
