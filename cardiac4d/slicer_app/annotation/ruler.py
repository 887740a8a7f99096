"""The scale of a 4DView export that has no scale.txt, from two clicks on the ruler of its screen."""

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.io.ge_scale import scale_from_ruler
from cardiac4d.slicer_app.annotation.point_pair import PointPair


class Ruler(PointPair):
    """picture: (rows, columns), the whole screen. ends: (column, row)."""

    def __init__(self, picture: np.ndarray) -> None:
        super().__init__()
        self.picture = picture

    def scale(self, distance: str, interval: str) -> tuple[float, float, float]:
        """(x, y, z) mm, from what was typed for the millimetres between the two marks, and between two slices."""
        try:
            distance_mm, slice_mm = (float(text.replace(",", ".")) for text in (distance, interval))
        except ValueError:
            raise Refusal("Type both the distance and the slice interval, as plain numbers of millimetres.") from None
        first, second = ((float(column), float(row)) for column, row in self.ends)
        return scale_from_ruler(first, second, distance_mm, slice_mm)
