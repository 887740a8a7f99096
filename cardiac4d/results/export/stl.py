"""The surfaces at ED and ES as binary STL, in LPS millimetres."""

from pathlib import Path

import numpy as np

from cardiac4d.results.export.findings import Findings
from cardiac4d.results.layout import STL, heart_versions

_HEADER = b"Cardiac4D output, in millimetres. SPACE=LPS".ljust(80)  # where Slicer looks for the coordinate system
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write(folder: Path, findings: Findings) -> None:
    for ending, heart in heart_versions(findings.heart).items():
        (folder / f"{STL}{ending}").mkdir()
        for key, mesh in heart.meshes.items():
            for phase, frame in findings.key_frames.items():
                (folder / f"{STL}{ending}" / f"{key}_{phase}.stl").write_bytes(_stl(mesh.points[frame][mesh.triangles]))


def _stl(corners: np.ndarray) -> bytes:
    """corners: (triangles, 3 corners, 3)."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets = np.zeros(len(corners), _FACET)
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    facets["corners"] = corners
    return _HEADER + len(facets).to_bytes(4, "little") + facets.tobytes()
