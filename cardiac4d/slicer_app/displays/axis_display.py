"""The views for setting an echo's axis, with a preview of the radial planes, and a 4DView export's scale."""

import numpy as np
import slicer

from cardiac4d.core.errors import Refusal
from cardiac4d.scene.images import fill, grey_range, in_ras
from cardiac4d.scene.nodes import view_node
from cardiac4d.scene.views import SLICE_VIEWS, place_slice
from cardiac4d.slicer_app.annotation.pickers import AxisPicker, Ruler
from cardiac4d.slicer_app.displays.overlays import DRAWING_VIEW, PREVIEW_VIEWS, Overlays, draw, radial_view, set_layers

APEX_RGB, BASE_RGB, AXIS_RGB = (255, 120, 60), (80, 190, 255), (255, 225, 90)
_PREVIEW_SPAN = 0.85  # of the slices' side


class AxisDisplay:
    def __init__(self, scene: slicer.vtkMRMLScene, picker: AxisPicker) -> None:
        self._scene, self._picker, self._overlays = scene, picker, Overlays(scene)
        self._own = [view_node(scene, "vtkMRMLSliceNode", name) for name in SLICE_VIEWS]
        self._previews = [radial_view(scene, name) for name in PREVIEW_VIEWS]
        self.volume = self._overlays.image(*grey_range(picker.volume))
        along = [*self._own, *self._previews[:2]]
        self.spokes = self._overlays.ink(self._previews[2:], AXIS_RGB, 1, opacity=0.3)
        self.axis = self._overlays.ink(along, AXIS_RGB, 1)
        self.ends = [self._overlays.ink(along, rgb, 10) for rgb in (APEX_RGB, BASE_RGB)]
        self.show_frame(0)
        self._look_at_volume()
        self.refresh()

    def show_frame(self, frame: int) -> None:
        fill(self.volume, self._picker.volume.voxels[frame], self._picker.volume.index_to_lps)

    def refresh(self, *, turn_previews: bool = True) -> None:
        """turn_previews: False while an end is dragged in one of them, or its plane would run from the pointer."""
        for name in SLICE_VIEWS:  # a volume that is loaded meanwhile takes them
            set_layers(self._scene, name, self.volume)
        ends = np.reshape(self._picker.shown_ends, (-1, 3))
        draw(self.axis, [ends] if len(ends) == 2 else [])
        for index, dot in enumerate(self.ends):
            draw(dot, [ends[index : index + 1]], dots=True)
        if not turn_previews:
            return
        try:
            grid = self._picker.grid() if len(ends) == 2 else None
        except Refusal:
            grid = None
        for name in PREVIEW_VIEWS:
            set_layers(self._scene, name, self.volume if grid else None)
        if grid is None:
            draw(self.spokes, [])
            return
        x, y, down, centre = in_ras(grid.to_lps[:3].T)
        span = _PREVIEW_SPAN * grid.rows * grid.pixel_mm[1]
        for view, (right, up) in zip(self._previews, ((x, -down), (y, -down), (x, -y)), strict=True):
            place_slice(view, np.cross(right, up), right, centre, span)
        sides = [(0, grid.centre[1]), (grid.columns - 1, grid.centre[1])]
        draw(self.spokes, [*grid.pixels_to_lps(np.arange(grid.slices - 1)[:, None], sides)])

    def pass_through(self, point: np.ndarray) -> None:
        """Move the volume's own three planes to this LPS point."""
        for view in self._own:
            view.JumpSliceByOffsetting(*in_ras(point))

    def remove(self) -> None:
        self._overlays.remove()

    def _look_at_volume(self) -> None:
        volume = self._picker.volume
        size = np.array(volume.voxels.shape[:0:-1])
        centre = in_ras((volume.index_to_lps @ [*size // 2, 1])[:3])
        directions = in_ras((volume.index_to_lps[:3, :3] / volume.spacing_mm).T)
        for view, (across, down) in zip(self._own, ((0, 1), (2, 1), (0, 2)), strict=True):
            normal = np.cross(directions[down], directions[across])
            span = (size * volume.spacing_mm)[[across, down]].max()
            place_slice(view, normal / np.linalg.norm(normal), directions[across], centre, span)
        if self._picker.ends:
            self.pass_through(np.mean(self._picker.ends, axis=0))


class RulerDisplay:
    def __init__(self, scene: slicer.vtkMRMLScene, ruler: Ruler) -> None:
        self._ruler, self._overlays = ruler, Overlays(scene)
        self._view = view = radial_view(scene, DRAWING_VIEW)
        image = self._overlays.image(0, 255)
        fill(image, ruler.image[None], np.eye(4))
        set_layers(scene, DRAWING_VIEW, image)
        self.line, self.ends = self._overlays.ink([view], AXIS_RGB, 1), self._overlays.ink([view], APEX_RGB, 5)
        self.refresh()

    def fit_view(self) -> None:
        (rows, columns), (width, height, _) = self._ruler.image.shape, self._view.GetDimensions()
        span = 1.04 * min(width, height) * max(columns / width, rows / height)
        normal, right, centre = in_ras(np.array([(0, 0, -1), (1, 0, 0), (columns / 2, rows / 2, 0)]))
        place_slice(self._view, normal, right, centre, span)

    def on_image(self, ras: np.ndarray) -> np.ndarray:
        """A point of the view as (column, row)."""
        return in_ras(ras)[:2]

    def refresh(self) -> None:
        ends = np.pad(np.reshape(self._ruler.shown_ends, (-1, 2)), ((0, 0), (0, 1)))
        draw(self.line, [ends] if len(ends) == 2 else [])
        draw(self.ends, [ends], dots=True)

    def remove(self) -> None:
        self._overlays.remove()
