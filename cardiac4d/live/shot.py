"""What a scanner sends at one time."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Shot:
    """One or more parallel slices. The shots that share a time stamp are a frame.

    stamp_s: on the sender's clock.
    voxels: (slices, rows, columns). index_to_lps: (4, 4), from (column, row, slice, 1) to millimetres.
    """

    stamp_s: float
    voxels: np.ndarray
    index_to_lps: np.ndarray
