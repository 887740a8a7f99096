"""An image sequence: what every reader returns and both methods start from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ImageSequence:
    """Volumes on one grid, one a frame.

    voxels: (frames, slices, rows, columns), finite, of any numeric type.
    index_to_lps: (4, 4), from (column, row, slice, 1) to LPS millimetres.
    times_ms: (frames,), or None where the file has no true times.
    kind: the form of the input, as `info` prints it.
    keyframes_only: the two frames are ED and then ES, rather than a cycle.
    """

    voxels: np.ndarray
    index_to_lps: np.ndarray
    times_ms: np.ndarray | None = None
    kind: str = "array"
    warnings: tuple[str, ...] = ()
    keyframes_only: bool = False

    @property
    def frames(self) -> int:
        return self.voxels.shape[0]

    @property
    def slices(self) -> int:
        return self.voxels.shape[1]

    @property
    def spacing_mm(self) -> np.ndarray:
        """(3,): between columns, rows and slices."""
        return np.linalg.norm(self.index_to_lps[:3, :3], axis=0)
