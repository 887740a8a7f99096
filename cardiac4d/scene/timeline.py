"""The index that all of a result's sequences share, and the times that a loaded sequence holds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import slicer

from cardiac4d.io.reading import true_times

MILLISECONDS_PER_UNIT = {"ms": 1.0, "s": 1000.0}
UNTIMED_BEAT_MS = 1000.0


@dataclass(frozen=True)
class Timeline:
    """times_ms: (frames,), or None to count frames from 0 instead."""

    frames: int
    times_ms: np.ndarray | None

    @property
    def values(self) -> np.ndarray:
        return np.arange(self.frames, dtype=float) if self.times_ms is None else np.asarray(self.times_ms, dtype=float)

    @property
    def title(self) -> str:
        return "Frame" if self.times_ms is None else "Time (ms)"

    @property
    def frames_per_second(self) -> float:
        """The playback rate at which the heart beats in real time."""
        step_ms = UNTIMED_BEAT_MS / self.frames if self.times_ms is None else np.diff(self.times_ms).mean()
        return float(1000 / step_ms)

    def add_sequence(
        self, scene: slicer.vtkMRMLScene, name: str, frames: Iterable[slicer.vtkMRMLNode]
    ) -> slicer.vtkMRMLSequenceNode:
        """A sequence that takes over the data of one node a frame."""
        sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
        sequence.SetIndexName("frame" if self.times_ms is None else "time")
        sequence.SetIndexUnit("" if self.times_ms is None else "ms")
        for value, node in zip(self.values, frames, strict=True):
            # Adding the node itself would copy all its data.
            sequence.SetDataNodeAtValue(type(node)(), f"{value:g}").CopyContent(node, False)
        return sequence


def true_times_ms(sequence: slicer.vtkMRMLSequenceNode) -> np.ndarray | None:
    """(frames,), or None where the index only counts the frames."""
    scale = MILLISECONDS_PER_UNIT.get(sequence.GetIndexUnit())
    if scale is None or sequence.GetIndexType() != sequence.NumericIndex:
        return None
    values = np.array([float(sequence.GetNthIndexValue(item)) for item in range(sequence.GetNumberOfDataNodes())])
    return true_times(values * scale)
