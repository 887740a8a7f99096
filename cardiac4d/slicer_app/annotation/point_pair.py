"""Two points that are set by two clicks and corrected by dragging."""

import numpy as np


class PointPair:
    """ends: as far as they are set. moved: they have changed since the start."""

    def __init__(self) -> None:
        self.ends: list[np.ndarray] = []
        self.moved = False
        self._pointer: np.ndarray | None = None
        self._held: int | None = None

    @property
    def shown_ends(self) -> list[np.ndarray]:
        """Between the two clicks, the pointer stands in for the second."""
        return [*self.ends, self._pointer] if len(self.ends) == 1 and self._pointer is not None else self.ends

    def press(self, point: np.ndarray) -> None:
        """Set the next end or, once there are two, move the nearer."""
        if len(self.ends) < 2:
            self.ends.append(point)
        self._held = int(np.linalg.norm(np.array(self.ends) - point, axis=1).argmin())
        self._pointer, self.moved = None, True
        self.ends[self._held] = point

    def move(self, point: np.ndarray) -> None:
        if self._held is None:
            self._pointer = point
        else:
            self.ends[self._held] = point

    def release(self) -> None:
        self._held = None

    def swap(self) -> None:
        self.ends.reverse()
        self.moved = True

    def put(self, ends: list[np.ndarray]) -> None:
        self.ends, self._held, self.moved = ends, None, True

    def clear(self) -> None:
        self.put([])
