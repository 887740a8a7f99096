"""ParaView's list of which files belong to which time."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from cardiac4d.core.result import Result
from cardiac4d.results.layout import PARAVIEW, heart_versions, mesh_paths


def write(folder: Path, result: Result) -> None:
    for ending, heart in heart_versions(result.heart).items():
        parts = {key: mesh_paths(folder, key, heart.frames, ending) for key in heart.meshes}
        write_collection(folder / f"{PARAVIEW}{ending}.pvd", parts, heart.times_ms)


def write_collection(path: Path, parts: dict[str, list[Path]], times_ms: np.ndarray | None) -> None:
    """parts: each one's file for every frame. Without true times, a time is a frame's number."""
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for frame, files in enumerate(zip(*parts.values(), strict=True)):
        time = f"{frame if times_ms is None else times_ms[frame]:.7g}"
        for number, (name, file) in enumerate(zip(parts, files, strict=True)):
            relative = file.relative_to(path.parent).as_posix()
            ElementTree.SubElement(collection, "DataSet", timestep=time, part=str(number), name=name, file=relative)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
