"""A 4DView export's screen, with the line that is being laid along its ruler. A pixel is one unit of the scene."""

import numpy as np
import slicer

from cardiac4d.scene.views import place_slice
from cardiac4d.slicer_app.annotation.ruler import Ruler
from cardiac4d.slicer_app.displays.axis_display import APEX_RGB, AXIS_RGB
from cardiac4d.slicer_app.displays.overlays import Overlays, draw, fill, in_ras, set_layers
from cardiac4d.slicer_app.displays.radial_layouts import DRAWING_VIEW, radial_view


class RulerDisplay:
    def __init__(self, scene: slicer.vtkMRMLScene, ruler: Ruler) -> None:
        self._ruler, self._overlays = ruler, Overlays(scene)
        self._view = view = radial_view(scene, DRAWING_VIEW)
        picture = self._overlays.picture(0, 255)
        fill(picture, ruler.picture[None], np.eye(4))
        set_layers(scene, DRAWING_VIEW, picture)
        self.line, self.ends = self._overlays.ink([view], AXIS_RGB, 1), self._overlays.ink([view], APEX_RGB, 5)
        self.refresh()

    def fit_view(self) -> None:
        (rows, columns), (width, height, _) = self._ruler.picture.shape, self._view.GetDimensions()
        span = 1.04 * min(width, height) * max(columns / width, rows / height)
        normal, right, centre = in_ras(np.array([(0, 0, -1), (1, 0, 0), (columns / 2, rows / 2, 0)]))
        place_slice(self._view, normal, right, centre, span)

    def on_picture(self, ras: np.ndarray) -> np.ndarray:
        """A point of the view as (column, row)."""
        return in_ras(ras)[:2]

    def refresh(self) -> None:
        ends = np.pad(np.reshape(self._ruler.shown_ends, (-1, 2)), ((0, 0), (0, 1)))
        draw(self.line, [ends] if len(ends) == 2 else [])
        draw(self.ends, [ends], dots=True)

    def remove(self) -> None:
        self._overlays.remove()
