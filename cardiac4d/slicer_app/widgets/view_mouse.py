"""The mouse in a slice view, taken before Slicer's own gestures get it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import qt
import slicer

REACH_PIXELS = 10


@dataclass(frozen=True)
class Pointer:
    """reach_mm: how near counts as touching, at the view's zoom."""

    view: str
    ras: np.ndarray
    reach_mm: float


class ViewMouse:
    """handlers: by the name of VTK's event. Each returns whether it has used the event.

    With Shift, Ctrl or Alt, or in another mouse mode such as window/level, Slicer keeps the mouse.
    """

    def __init__(self, view: str, handlers: Mapping[str, Callable[[Pointer], bool]]) -> None:
        self._name, self._handlers = view, handlers
        widget = slicer.app.layoutManager().sliceWidget(view)
        self._view, self._node = widget.sliceView(), widget.mrmlSliceNode()
        self._interactor = self._view.interactor()
        self._tags = {event: self._interactor.AddObserver(event, self._onEvent, 1.0) for event in handlers}

    def takeFocus(self) -> None:
        """From any text field, which would keep the keys."""
        self._view.setFocus(qt.Qt.OtherFocusReason)

    def remove(self) -> None:
        for tag in self._tags.values():
            self._interactor.RemoveObserver(tag)

    def _onEvent(self, interactor: object, event: str) -> None:
        keys = self._interactor.GetShiftKey(), self._interactor.GetControlKey(), self._interactor.GetAltKey()
        mode = slicer.app.applicationLogic().GetInteractionNode()
        is_slicers = any(keys) or mode.GetCurrentInteractionMode() != mode.ViewTransform
        if is_slicers and event != "LeftButtonReleaseEvent":
            return
        to_ras = slicer.util.arrayFromVTKMatrix(self._node.GetXYToRAS())[:3]
        reach_mm = REACH_PIXELS * self._view.devicePixelRatioF() * float(np.linalg.norm(to_ras[:, 0]))
        command = self._interactor.GetCommand(self._tags[event])
        if self._handlers[event](Pointer(self._name, to_ras @ [*self._interactor.GetEventPosition(), 0, 1], reach_mm)):
            command.SetAbortFlag(True)
