"""TetHeart from end to end: a cine to a beating heart."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.resources import weights_path
from cardiac4d.inference.device import Device
from cardiac4d.tetheart.correction import follow_labels
from cardiac4d.tetheart.cycle import follow_slices, follow_stacks
from cardiac4d.tetheart.doubts import disagreements
from cardiac4d.tetheart.labels import LabelMasks
from cardiac4d.tetheart.locate import fullest_frame
from cardiac4d.tetheart.networks.encoder import SliceEncoder
from cardiac4d.tetheart.networks.layers import fold_normalisation
from cardiac4d.tetheart.reference import Reference
from cardiac4d.tetheart.slices import Slab, middle_slices
from cardiac4d.tetheart.weights import load_weights

Output = TypeVar("Output")

_NEAR_DIASTOLE = 0.12  # of the cycle


class Tracker:
    """Holds the networks, so that they load once for any number of cines."""

    def __init__(self, weights: Path | None = None, device: str | None = None) -> None:
        weights = Path(weights or weights_path("tetheart"))
        self.model = load_weights(weights).eval().requires_grad_(False)
        for network in self.model.modules():
            if isinstance(network, SliceEncoder):
                fold_normalisation(network)
        self.model.unet.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        self.weights_description = {"name": weights.name, "sha256": hashlib.sha256(weights.read_bytes()).hexdigest()}
        self._device = Device(device)

    @property
    def device(self) -> torch.device:
        return self._device.current

    @property
    def device_description(self) -> str:
        return self._device.description

    def reconstruct(
        self,
        sequence: ImageSequence,
        slices: int | None = None,
        refine: bool = True,
        progress: Progress = no_progress,
        labels: Mapping[int, np.ndarray] | None = None,
    ) -> BeatingHeart:
        """Build the heart at end-diastole and move it to every other frame.

        slices: see only this many middle slices of the other frames.
        refine: add to the paper's path: pull the meshes onto the contours, and smooth them over the cycle.
        labels: by frame, (slices, rows, columns): 1 RV, 2 myocardium, 3 LV. The meshes follow these, and not the
        network, in each structure that they have.
        """
        if labels and slices:
            raise Refusal("Labels need the whole stack: leave out the number of slices.")
        return self.on_device(lambda: self._reconstruct(sequence, slices, refine, progress, labels or {}))

    def on_device(self, work: Callable[[], Output]) -> Output:
        """Do some work with the networks, and again on the CPU if the GPU fails at it."""

        def attempt(device: torch.device) -> Output:
            self.model.to(device)
            with torch.inference_mode():
                return work()

        return self._device.run(attempt)

    def build(
        self, sequence: ImageSequence, seen: range, refine: bool = True, labels: Mapping[int, LabelMasks] | None = None
    ) -> Reference:
        """The heart in the frame where the `seen` slices show it fullest, or in a labelled frame close to that."""
        is_cine = sequence.frames > 1 and not sequence.keyframes_only
        frame = fullest_frame(self.model, sequence, seen, self.device) if is_cine else 0
        reach = round(_NEAR_DIASTOLE * sequence.frames)
        near = [(frame + step) % sequence.frames for step in sorted(range(-reach, reach + 1), key=abs)]
        frame = next((n for n in near if n in (labels or ())), frame)
        stack = Slab.of(sequence, [frame], range(sequence.slices), self.device)
        return Reference.build(self.model, stack, frame, refine, (labels or {}).get(frame))

    def _reconstruct(
        self,
        sequence: ImageSequence,
        slices: int | None,
        refine: bool,
        progress: Progress,
        label_maps: Mapping[int, np.ndarray],
    ) -> BeatingHeart:
        seen = middle_slices(sequence, slices)
        whole = len(seen) == sequence.slices
        labels = {
            frame: LabelMasks.of(drawn, sequence.index_to_lps, self.device) for frame, drawn in label_maps.items()
        }

        progress(0, "Building the heart")
        reference = self.build(sequence, seen, refine, labels)
        surfaces = reference.cage.surfaces
        if whole:
            points, contours = follow_stacks(self.model, reference, sequence, refine, progress)
            unlabelled = {frame: found for frame, found in enumerate(contours) if frame not in labels}
            warnings = [*disagreements(surfaces, points, unlabelled)] if unlabelled else []
        else:
            points = follow_slices(self.model, reference, sequence, seen, refine, progress)
            estimates = f"The motion comes from {len(seen)} of {sequence.slices} slices, so the volumes are estimates."
            warnings = [*disagreements(surfaces, points, {reference.frame: reference.contours}), Doubt(estimates)]
        if labels:
            labelled = {frame: drawn.over(contours[frame], reference.view_to_lps) for frame, drawn in labels.items()}
            points = follow_labels(reference, points, labelled)
            warnings += disagreements(surfaces, points, labelled)
        return replace(
            reference.heart(points),
            times_ms=sequence.times_ms,
            ed_frame=reference.frame if sequence.keyframes_only or not whole else None,
            es_frame=1 if sequence.keyframes_only else None,
            warnings=(*reference.warnings, *warnings),
        )


@cache
def shared_tracker(weights: Path | None = None, device: str | None = None) -> Tracker:
    """For a process that serves many studies."""
    return Tracker(weights, device)
