"""Correcting a frame: its contours as a segmentation for Segment Editor, and the edits on their way to the worker."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.image_archive import save_images
from cardiac4d.io.label_grid import onto_cine
from cardiac4d.scene.alignment import is_aligned
from cardiac4d.scene.images import image_data, images_from_node, index_to_ras
from cardiac4d.scene.models import colour, model_points
from cardiac4d.scene.result import DRAWING, FRAME, ResultNodes
from cardiac4d.slicer_app.displays.analysis import Analysis
from cardiac4d.slicer_app.jobs import IMAGES
from cardiac4d.slicer_app.worker import Message
from cardiac4d.tetheart.labelled.drawings import load_drawings, save_drawings

_LABELMAP = "Binary labelmap"


def can_draw(result: ResultNodes) -> bool:
    """Only a cine MRI's result has all three meshes."""
    return bool(result.volume) and len(result.models) == len(STRUCTURES)


def start_drawing(result: ResultNodes) -> None:
    """Of the frame on show. It is a part of the result, so that a saved scene keeps it too."""
    result.browser.SetPlaybackActive(False)
    frame, volume, scene = result.browser.GetSelectedItemNumber(), result.volume, result.browser.GetScene()
    labels = _outlines(result)
    if (given := result.given_labels.get(frame)) is not None:  # the meshes only come close to what was drawn
        labels = np.where(given > 0, given, labels * ~np.isin(labels, np.unique(given)))
    drawing = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"{result.name} frame {frame} drawing")
    drawing.SetAttribute(FRAME, str(frame))
    drawing.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    drawing.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    drawing.CreateDefaultDisplayNodes()
    drawing.GetDisplayNode().SetOpacity2DFill(0.2)
    for key, structure in STRUCTURES.items():
        mask = slicer.vtkOrientedImageData()
        mask.ShallowCopy(image_data((labels == structure.label).astype(np.uint8)))
        mask.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(index_to_ras(volume)))
        segment = slicer.vtkSegment()
        segment.SetName(structure.name)
        segment.SetColor(colour(key))
        segment.AddRepresentation(_LABELMAP, mask)
        drawing.GetSegmentation().AddSegment(segment, key)
    result.adopt(drawing)
    result.browser.SetNodeReferenceID(DRAWING, drawing.GetID())
    _show_outlines(result, False)


def end_drawing(result: ResultNodes) -> None:
    if drawing := result.drawing:
        storage, scene = drawing.GetStorageNode(), drawing.GetScene()
        for node in (drawing, drawing.GetDisplayNode(), storage):
            if node and scene.IsNodePresent(node):
                scene.RemoveNode(node)
    _show_outlines(result, not is_aligned(result))


def drawn_frame(result: ResultNodes) -> int:
    return int(result.drawing.GetAttribute(FRAME))


def drawn_labels(result: ResultNodes) -> np.ndarray:
    """(slices, rows, columns), on the images' grid."""
    drawing, segments = result.drawing, result.drawing.GetSegmentation()
    grid = ImageSequence(slicer.util.arrayFromVolume(result.volume)[None], index_to_ras(result.volume))
    labels = np.zeros(grid.voxels.shape[1:], np.uint8)
    for key in segments.GetSegmentIDs():
        if not (mask := _mask(drawing, key, grid)).any():
            continue
        name = segments.GetSegment(key).GetName()
        if key not in STRUCTURES:
            raise Refusal(f"The segment {name} is none of the three that were opened; draw in those, and remove it.")
        if labels[mask].any():
            raise Refusal(f"The segment {name} overlaps another, so it is unclear where each ends; erase one there.")
        labels[mask] = STRUCTURES[key].label
    if not labels.any():
        raise Refusal("The drawing is empty; draw the ventricles, or discard it.")
    return labels


def _mask(drawing: slicer.vtkMRMLSegmentationNode, key: str, grid: ImageSequence) -> np.ndarray:
    """Slicer crops a segment to what is drawn in it."""
    image, matrix = slicer.vtkOrientedImageData(), vtkMatrix4x4()
    if not drawing.GetBinaryLabelmapRepresentation(key, image) or image.IsEmpty():
        return np.zeros(grid.voxels.shape[1:], bool)
    image.GetImageToWorldMatrix(matrix)
    to_ras = np.reshape(matrix.GetData(), (4, 4))
    to_ras[:, 3] = to_ras @ [*image.GetExtent()[::2], 1]
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(1, *image.GetDimensions()[::-1])
    return onto_cine(voxels > 0, to_ras, grid)[0]


def _outlines(result: ResultNodes) -> np.ndarray:
    """The labels of the frame on show. All is in RAS here."""
    meshes = {}
    for key, model in result.models.items():
        triangles = vtk_to_numpy(model.GetPolyData().GetPolys().GetConnectivityArray()).reshape(-1, 3)
        meshes[key] = BeatingMesh(model_points(model)[None], triangles)
    heart = BeatingHeart(meshes, np.array(result.summary.long_axis))
    return label_image(heart, index_to_ras(result.volume), slicer.util.arrayFromVolume(result.volume).shape)[0]


def _show_outlines(result: ResultNodes, shown: bool) -> None:
    for model in result.models.values():
        model.GetDisplayNode().SetVisibility2D(shown)


def with_drawing(result: ResultNodes) -> dict[int, np.ndarray]:
    """By frame: the earlier corrections, and the one being drawn."""
    return result.given_labels | {drawn_frame(result): drawn_labels(result)}


def hand_over(result: ResultNodes, analysis: Analysis | None, labels: dict[int, np.ndarray], folder: Path) -> Message:
    """The job's arguments. analysis: the result's, if any; its images know their DICOM files, and a scene's do not."""
    save_drawings(labels, folder)
    save_images(analysis.images if analysis else images_from_node(result.volume), folder / IMAGES)
    return {"choices": asdict(result.choices)}


def corrected(folder: Path) -> Analysis:
    analysis = Analysis.from_job(folder)
    return replace(analysis, heart=replace(analysis.heart, given_labels=load_drawings(folder) or None))
