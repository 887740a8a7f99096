"""One study's result in a scene: images, meshes, curves and table on one sequence browser."""

import json
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import slicer

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Choices, Measurements, Segments
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.measurements.display import WallMap, wall_maps
from cardiac4d.measurements.segments import vertex_segments
from cardiac4d.scene.charts import add_charts, add_marker, add_measurements, fill_charts, fill_measurements
from cardiac4d.scene.images import LPS_TO_RAS, add_images, fill, keep_details, style_images
from cardiac4d.scene.models import add_mesh, add_palette, colour_wall, mark_segments, paint_wall, shown_map, style_model
from cardiac4d.scene.nodes import Timeline, nodes_of

# The browser attribute that marks a result and holds its summary. Its name carries the version of the arrangement.
SUMMARY = "Cardiac4D.Result.v1"
DRAWING = "Cardiac4D.drawing"
FRAME = "Cardiac4D.Frame"  # the attribute of a drawing, or of given labels, that says which frame they are of
_PART, _LABELS = "Cardiac4D.part", "Cardiac4D.labels"
_CHOICES = "Cardiac4D.Choices.v1"


@dataclass(frozen=True)
class Summary:
    """What the nodes do not say. long_axis: RAS, towards the apex. source, device: empty where unknown.

    segments: the fields of `Segments`, as lists. slice_shifts: as `SliceShifts.to_json` gives them.
    """

    ed_frame: int
    es_frame: int
    long_axis: list[float]
    warnings: list[str]
    source: str
    device: str
    edits: list[str] = field(default_factory=list)
    segments: dict | None = None
    slice_shifts: dict | None = None

    def wall_maps(self) -> dict[str, WallMap]:
        if not self.segments:
            return {}
        thickness_mm, lateral = (np.array(self.segments[name]) for name in ("thickness_mm", "lateral"))
        return wall_maps(Segments(thickness_mm, self.segments["orientation"], lateral), self.ed_frame)


@dataclass(frozen=True)
class ResultNodes:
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
    def strain_chart(self) -> slicer.vtkMRMLPlotChartNode:
        return self._part("strains")

    @property
    def table(self) -> slicer.vtkMRMLTableNode:
        return self._part("table")

    @property
    def drawing(self) -> slicer.vtkMRMLSegmentationNode:
        """A correction that has not been applied yet."""
        return self.browser.GetNodeReference(DRAWING)

    @property
    def given_labels(self) -> dict[int, np.ndarray]:
        """As in `BeatingHeart`."""
        return {int(node.GetAttribute(FRAME)): slicer.util.arrayFromVolume(node) for node in self._parts(_LABELS)}

    @property
    def choices(self) -> Choices:
        return Choices(**json.loads(self.browser.GetAttribute(_CHOICES) or "{}"))

    @property
    def wall_map(self) -> str | None:
        """The key, among the summary's `wall_maps`, of the one that colours the wall."""
        return shown_map(self._part("myo"))

    def show_wall_map(self, key: str | None) -> None:
        """None gives the wall its own colour back."""
        if wall := self._part("myo"):
            colour_wall(wall, key, self.summary.wall_maps())

    def update(self, measurements: Measurements, edits: tuple[str, ...] = ()) -> None:
        """Show these measurements of the same heart. edits: those besides the measurements' own."""
        summary = replace(
            self.summary,
            ed_frame=measurements.ed_frame,
            es_frame=measurements.es_frame,
            warnings=[*measurements.warnings],
            edits=[*edits, *measurements.edits],
        )
        self.browser.SetAttribute(SUMMARY, json.dumps(asdict(summary)))
        self.browser.SetAttribute(_CHOICES, json.dumps(asdict(measurements.choices)))
        fill_charts(self.chart, self.strain_chart, measurements)
        if self.table:
            fill_measurements(self.table, measurements, summary.edits)
        if (wall := self._part("myo")) and (maps := summary.wall_maps()):
            paint_wall(self.browser, wall, maps)
            self.show_wall_map(self.wall_map)

    def adopt(self, node: slicer.vtkMRMLNode) -> None:
        """Make the node one of those that `remove` takes out."""
        self.browser.AddNodeReferenceID(_PART, node.GetID())

    def stop_at(self, frame: int) -> None:
        self.browser.SetPlaybackActive(False)
        self.browser.SetSelectedItemNumber(frame)

    def remove(self) -> None:
        """Take all its nodes out of the scene."""
        scene = self.browser.GetScene()
        parts = self._parts(_PART)
        storages = [part.GetStorageNode() for part in parts if part.IsA("vtkMRMLStorableNode")]  # added by saving
        for node in (self.browser, *parts, *storages):
            if node and scene.IsNodePresent(node):
                scene.RemoveNode(node)

    def _parts(self, role: str) -> list[slicer.vtkMRMLNode]:
        count = self.browser.GetNumberOfNodeReferences(role)
        return [part for n in range(count) if (part := self.browser.GetNthNodeReference(role, n))]

    def _part(self, role: str) -> slicer.vtkMRMLNode:
        return self.browser.GetNodeReference(f"Cardiac4D.{role}")


def results_in(scene: slicer.vtkMRMLScene) -> list[ResultNodes]:
    """In the order in which they were added."""
    return [ResultNodes(node) for node in nodes_of(scene, "vtkMRMLSequenceBrowserNode") if node.GetAttribute(SUMMARY)]


def add_result(
    scene: slicer.vtkMRMLScene,
    name: str,
    images: ImageSequence,
    heart: BeatingHeart,
    measurements: Measurements,
    *,
    source: str = "",
    device: str = "",
    edits: tuple[str, ...] = (),
    same_name: bool = False,
) -> ResultNodes:
    """Add the nodes, at end-diastole. The scene must have a `vtkSlicerSequencesLogic`, as the application's has.

    same_name: keep the name even if it is taken, as by the result that this one replaces.
    """
    name = name if same_name else scene.GenerateUniqueName(name)
    timeline = Timeline(heart.frames, measurements.times_ms)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", name)
    browser.SetPlaybackRateFps(timeline.frames_per_second)
    browser.SetIndexDisplayFormat("%.0f")

    first_part = scene.GetNumberOfNodes()
    parts = {"volume": _play(browser, add_images(scene, f"{name} images", images, timeline))}
    style_images(parts["volume"], images)
    if heart.from_short_axis:  # for a correction after the scene is reopened; paths can name a patient
        keep_details(browser.GetSequenceNode(parts["volume"]), replace(images, sources=()), browser)
    for frame, labels in (heart.given_labels or {}).items():
        node = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", f"{name} frame {frame} labels")
        fill(node, labels, images.index_to_lps)
        node.SetAttribute(FRAME, str(frame))
        browser.AddNodeReferenceID(_LABELS, node.GetID())
    for key, mesh in heart.meshes.items():
        parts[key] = _play(browser, add_mesh(scene, f"{name} {STRUCTURES[key].name.lower()}", mesh, timeline))
        style_model(parts[key], key)
    marker = _play(browser, add_marker(scene, f"{name} marker", measurements, timeline))
    parts["chart"], parts["strains"] = add_charts(scene, name, measurements, timeline, marker)
    parts["table"] = add_measurements(scene, name)
    if segments := measurements.segments:
        mark_segments(browser, parts["myo"], vertex_segments(segments, heart))
        add_palette(parts["myo"], f"{name} wall colours")

    summary = Summary(
        measurements.ed_frame,
        measurements.es_frame,
        long_axis=(LPS_TO_RAS[:3, :3] @ heart.long_axis).tolist(),
        warnings=[],
        source=source,
        device=device,
        segments={name: np.asarray(value).tolist() for name, value in vars(segments).items()} if segments else None,
        slice_shifts=heart.slice_shifts.to_json() if heart.slice_shifts else None,
    )
    result = ResultNodes(browser)
    with slicer.util.NodeModify(browser):
        for index in range(first_part, scene.GetNumberOfNodes()):
            if not (node := scene.GetNthNode(index)).IsSingleton():
                result.adopt(node)
        for role, node in parts.items():
            browser.SetNodeReferenceID(f"Cardiac4D.{role}", node.GetID())
        browser.SetSelectedItemNumber(measurements.ed_frame)
        browser.SetAttribute(SUMMARY, json.dumps(asdict(summary)))
        result.update(measurements, edits)
    return result


def _play(browser: slicer.vtkMRMLSequenceBrowserNode, sequence: slicer.vtkMRMLSequenceNode) -> slicer.vtkMRMLNode:
    """Put the sequence on the browser, and return the node that shows its current frame."""
    browser.AddSynchronizedSequenceNode(sequence)
    browser.SetSelectedItemNumber(0)
    return browser.GetProxyNode(sequence)
