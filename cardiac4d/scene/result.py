"""One study's result in a scene: images, meshes, curves and table on one sequence browser."""

import json
from dataclasses import asdict, dataclass

import slicer

from cardiac4d.function.measurements import Measurements
from cardiac4d.heart import BeatingHeart
from cardiac4d.scene.curves import add_chart, add_marker
from cardiac4d.scene.images import LPS_TO_RAS, add_images, style_images
from cardiac4d.scene.models import add_mesh, style_model
from cardiac4d.scene.nodes import nodes_of
from cardiac4d.scene.tables import add_measurements
from cardiac4d.scene.timeline import Timeline
from cardiac4d.sequence import ImageSequence
from cardiac4d.structures import STRUCTURES

# The browser attribute that marks a result and holds its summary. Its name carries the version of the arrangement.
SUMMARY = "Cardiac4D.Result.v1"
_PART = "Cardiac4D.part"


@dataclass(frozen=True)
class Summary:
    """What the nodes do not say. long_axis: RAS, towards the apex. source, device: empty where unknown."""

    ed_frame: int
    es_frame: int
    long_axis: list[float]
    warnings: list[str]
    source: str
    device: str


@dataclass(frozen=True)
class Result:
    """The nodes of a result, found from its browser, so that it is the same after the scene is reopened.

    A part that the user has deleted is None, or missing from `models`.
    """

    browser: slicer.vtkMRMLSequenceBrowserNode

    @property
    def name(self) -> str:
        return self.browser.GetName()

    @property
    def summary(self) -> Summary:
        return Summary(**json.loads(self.browser.GetAttribute(SUMMARY)))

    @property
    def volume(self) -> slicer.vtkMRMLScalarVolumeNode:
        return self._part("volume")

    @property
    def models(self) -> dict[str, slicer.vtkMRMLModelNode]:
        return {key: model for key in STRUCTURES if (model := self._part(key))}

    @property
    def chart(self) -> slicer.vtkMRMLPlotChartNode:
        return self._part("chart")

    @property
    def table(self) -> slicer.vtkMRMLTableNode:
        return self._part("table")

    def stop_at(self, frame: int) -> None:
        self.browser.SetPlaybackActive(False)
        self.browser.SetSelectedItemNumber(frame)

    def remove(self) -> None:
        """Take all its nodes out of the scene."""
        scene = self.browser.GetScene()
        count = self.browser.GetNumberOfNodeReferences(_PART)
        parts = [part for n in range(count) if (part := self.browser.GetNthNodeReference(_PART, n))]
        storages = [part.GetStorageNode() for part in parts if part.IsA("vtkMRMLStorableNode")]  # added by saving
        for node in (self.browser, *parts, *storages):
            if node and scene.IsNodePresent(node):
                scene.RemoveNode(node)

    def _part(self, role: str) -> slicer.vtkMRMLNode:
        return self.browser.GetNodeReference(f"Cardiac4D.{role}")


def results_in(scene: slicer.vtkMRMLScene) -> list[Result]:
    """In the order in which they were added."""
    return [Result(node) for node in nodes_of(scene, "vtkMRMLSequenceBrowserNode") if node.GetAttribute(SUMMARY)]


def add_result(
    scene: slicer.vtkMRMLScene,
    name: str,
    images: ImageSequence,
    heart: BeatingHeart,
    measurements: Measurements,
    *,
    source: str = "",
    device: str = "",
) -> Result:
    """Add the nodes, at end-diastole. The scene must have a `vtkSlicerSequencesLogic`, as the application's has."""
    name = scene.GenerateUniqueName(name)
    timeline = Timeline(heart.frames, measurements.times_ms)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", name)
    browser.SetPlaybackRateFps(timeline.frames_per_second)
    browser.SetIndexDisplayFormat("%.0f")

    first_part = scene.GetNumberOfNodes()
    parts = {"volume": _play(browser, add_images(scene, f"{name} images", images, timeline))}
    style_images(parts["volume"], images)
    for key, mesh in heart.meshes.items():
        parts[key] = _play(browser, add_mesh(scene, f"{name} {STRUCTURES[key].name.lower()}", mesh, timeline))
        style_model(parts[key], key)
    marker = _play(browser, add_marker(scene, f"{name} marker", measurements, timeline))
    parts["chart"] = add_chart(scene, name, measurements, timeline, marker)
    parts["table"] = add_measurements(scene, name, measurements)

    long_axis = (LPS_TO_RAS[:3, :3] @ heart.long_axis).tolist()
    summary = Summary(measurements.ed_frame, measurements.es_frame, long_axis, [*measurements.warnings], source, device)
    with slicer.util.NodeModify(browser):
        for index in range(first_part, scene.GetNumberOfNodes()):
            if not (node := scene.GetNthNode(index)).IsSingleton():
                browser.AddNodeReferenceID(_PART, node.GetID())
        for role, node in parts.items():
            browser.SetNodeReferenceID(f"Cardiac4D.{role}", node.GetID())
        browser.SetSelectedItemNumber(measurements.ed_frame)
        browser.SetAttribute(SUMMARY, json.dumps(asdict(summary)))
    return Result(browser)


def _play(browser: slicer.vtkMRMLSequenceBrowserNode, sequence: slicer.vtkMRMLSequenceNode) -> slicer.vtkMRMLNode:
    """Put the sequence on the browser, and return the node that shows its current frame."""
    browser.AddSynchronizedSequenceNode(sequence)
    browser.SetSelectedItemNumber(0)
    return browser.GetProxyNode(sequence)
