"""Finding nodes in a scene, and the time index that sequences share."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import slicer

from cardiac4d.io.reading import true_times


def nodes_of(scene: slicer.vtkMRMLScene, class_name: str) -> list[slicer.vtkMRMLNode]:
    """As `slicer.util.getNodesByClass`, which ignores the scene that it is given."""
    return [scene.GetNthNodeByClass(index, class_name) for index in range(scene.GetNumberOfNodesByClass(class_name))]


def view_node(scene: slicer.vtkMRMLScene, class_name: str, layout_name: str) -> slicer.vtkMRMLNode:
    """The node of this class that belongs to a view, made if the view has never been shown."""
    node = scene.GetSingletonNode(layout_name, class_name)
    if node is None:
        node = getattr(slicer, class_name)()
        node.SetLayoutName(layout_name)
        node = scene.AddNode(node)
    return node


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
