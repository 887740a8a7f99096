"""The mouse in the drawing view: its presses and drags as the editor's gestures, or as a box or a scribble."""

from collections.abc import Callable
from typing import Protocol

import slicer

from cardiac4d.core.errors import Refusal
from cardiac4d.slicer_app.annotation.editor import Editor
from cardiac4d.slicer_app.displays.drawing_display import DrawingDisplay
from cardiac4d.slicer_app.displays.radial_layouts import DRAWING_VIEW
from cardiac4d.slicer_app.widgets.drawing_proposals import ProposalControls
from cardiac4d.slicer_app.widgets.view_mouse import Pointer, ViewMouse


class Panel(Protocol):
    editor: Editor
    display: DrawingDisplay
    proposals: ProposalControls
    enabled: bool

    @property
    def playing(self) -> bool: ...

    def perform(self, command: Callable[[], object]) -> bool: ...

    def edit(self, command: Callable[[Editor], object]) -> None: ...

    def warn(self, text: str | None) -> None: ...


class DrawingMouse(ViewMouse):
    """While a button is down, only the contour is redrawn; the panel and the 3D view follow on release."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._editor, self._display, self._proposals = panel, panel.editor, panel.display, panel.proposals
        self._pressed = self._deletedPoint = False
        handlers = {
            "LeftButtonPressEvent": self._onPress,
            "LeftButtonDoubleClickEvent": self._onDoubleClick,
            "MouseMoveEvent": self._onMove,
            "LeftButtonReleaseEvent": self._onRelease,
            "RightButtonPressEvent": self._onRightPress,
            "RightButtonReleaseEvent": lambda pointer: self._deletedPoint,  # or Slicer would open its menu
            "MouseWheelForwardEvent": lambda pointer: self._onWheel(1),
            "MouseWheelBackwardEvent": lambda pointer: self._onWheel(-1),
        }
        super().__init__(DRAWING_VIEW, handlers)

    def _onPress(self, pointer: Pointer) -> bool:
        point = self._display.on_slice(pointer.ras)
        if self._panel.playing:  # the click was aimed at a frame that has gone
            self._panel.edit(lambda editor: None)
        elif self._panel.enabled and not self._proposals.press(point):
            self._pressed = True
            try:
                self._editor.press(point, pointer.reach_mm)
            except Refusal as refusal:
                self._pressed = False
                self._panel.warn(str(refusal))
            self._showContour()
        return True

    def _onMove(self, pointer: Pointer) -> bool:
        if prompt := self._proposals.prompt:
            prompt.path.append(self._display.on_slice(pointer.ras))
            self._display.show_prompt(prompt)
            return True
        if self._pressed:
            self._editor.drag(self._display.on_slice(pointer.ras), pointer.reach_mm)
            self._showContour()
        return self._pressed

    def _onRelease(self, pointer: Pointer) -> bool:
        if prompt := self._proposals.prompt:
            self._panel.perform(self._proposals.putToolAway)
            self._proposals.proposeSlice(prompt)
            return True
        used, self._pressed = self._pressed, False
        if used:
            self._panel.edit(Editor.release)
        return used

    def _onDoubleClick(self, pointer: Pointer) -> bool:
        if self._editor.is_drawing:
            self._panel.edit(Editor.finish)
        return True

    def _onRightPress(self, pointer: Pointer) -> bool:
        """Anywhere but on a point, Slicer zooms."""
        point, sketch = self._display.on_slice(pointer.ras), self._editor.sketch
        if handle := sketch and sketch.handle_near(point, pointer.reach_mm):
            self._panel.edit(lambda editor: editor.delete_point(handle))
        self._deletedPoint = bool(handle)
        return self._deletedPoint

    def _onWheel(self, slices: int) -> bool:
        self._panel.perform(lambda: self._editor.step(slices=slices))
        return True

    def _showContour(self) -> None:
        with slicer.util.RenderBlocker():
            self._display.refresh_contour()
