"""A result on its way to the job that corrects it, and back. The scene is left alone, so a failure loses nothing."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cardiac4d.io.image_archive import save_images
from cardiac4d.scene.images import images_from_node
from cardiac4d.scene.result import Result
from cardiac4d.slicer_app.displays.analysis import Analysis
from cardiac4d.slicer_app.displays.drawing import drawn_frame, drawn_labels
from cardiac4d.slicer_app.jobs import IMAGES
from cardiac4d.slicer_app.worker import Message
from cardiac4d.tetheart.labelled.drawings import load_drawings, save_drawings


def with_drawing(result: Result) -> dict[int, np.ndarray]:
    """By frame: the earlier corrections, and the one being drawn."""
    return result.given_labels | {drawn_frame(result): drawn_labels(result)}


def hand_over(result: Result, analysis: Analysis | None, labels: dict[int, np.ndarray], folder: Path) -> Message:
    """The job's arguments. analysis: the result's, if any; its images know their DICOM files, and a scene's do not."""
    save_drawings(labels, folder)
    save_images(analysis.images if analysis else images_from_node(result.volume), folder / IMAGES)
    return {"choices": asdict(result.choices)}


def corrected(folder: Path) -> Analysis:
    analysis = Analysis.from_job(folder)
    return replace(analysis, heart=replace(analysis.heart, given_labels=load_drawings(folder) or None))
