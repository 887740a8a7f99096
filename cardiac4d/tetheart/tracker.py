"""TetHeart from end to end: a cine to a beating heart."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from cardiac4d.device import choose_device, fall_back_to_cpu
from cardiac4d.doubt import Doubt
from cardiac4d.heart import BeatingHeart
from cardiac4d.progress import Progress, no_progress
from cardiac4d.resources import weights_path
from cardiac4d.sequence import ImageSequence
from cardiac4d.tetheart.doubts import disagreements
from cardiac4d.tetheart.locate import fullest_frame, mid_ventricle
from cardiac4d.tetheart.networks.motion import Sight
from cardiac4d.tetheart.networks.unet import fold_normalisation
from cardiac4d.tetheart.reference import Reference
from cardiac4d.tetheart.refine import refine_cycle
from cardiac4d.tetheart.slices import Slab, middle_slices
from cardiac4d.tetheart.solid import Solids
from cardiac4d.tetheart.weights import load_weights

Result = TypeVar("Result")

# Small batches stay within a processor's cache; a GPU wants large ones.
_FRAMES_A_BATCH = {"cpu": 2, "cuda": 16}


class Tracker:
    """Holds the networks, so that they load once for any number of cines."""

    def __init__(self, weights: Path | None = None, device: str | None = None) -> None:
        weights = Path(weights or weights_path("tetheart"))
        self.model = load_weights(weights).eval().requires_grad_(False)
        for network in (self.model.locator, self.model.encoder):
            fold_normalisation(network)
        self.model.unet.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        self.weights_description = {"name": weights.name, "sha256": hashlib.sha256(weights.read_bytes()).hexdigest()}
        self.device, self.device_description = choose_device(device)
        self._device_name = device

    def reconstruct(
        self, sequence: ImageSequence, slices: int | None = None, refine: bool = True, progress: Progress = no_progress
    ) -> BeatingHeart:
        """Build the heart at end-diastole and move it to every other frame.

        slices: see only this many middle slices of the other frames.
        refine: add to the paper's path: pull the meshes onto the contours, and smooth them over the cycle.
        """
        return self.on_device(lambda: self._reconstruct(sequence, slices, refine, progress))

    def on_device(self, work: Callable[[], Result]) -> Result:
        """Do some work with the networks, and again on the CPU if the GPU fails at it."""
        try:
            self.model.to(self.device)
            with torch.inference_mode():
                return work()
        except RuntimeError as error:  # cuBLAS and cuDNN report a lack of memory as no more than this
            if self.device.type == "cpu":
                raise
            self.device, self.device_description = fall_back_to_cpu(self._device_name, error)
            return self.on_device(work)

    def build(self, sequence: ImageSequence, seen: range, refine: bool = True) -> Reference:
        """The heart in the frame where the `seen` slices show it fullest."""
        frame = 0 if sequence.keyframes_only or sequence.frames == 1 else self._fullest_frame(sequence, seen)
        stack = Slab.of(sequence, [frame], range(sequence.slices), self.device)
        return Reference.build(self.model, stack, frame, mirror_too=refine)

    def follow(
        self,
        sequence: ImageSequence,
        seen: range,
        reference: Reference,
        refine: bool = True,
        progress: Progress = no_progress,
    ) -> tuple[list[Tensor], dict[int, Solids]]:
        """Each mesh's (frames, vertices, 3) points in view space, and the contours of the frames seen whole."""
        cage, whole = reference.cage, len(seen) == sequence.slices
        contours = {reference.frame: reference.contours}
        displacement = cage.nodes.new_zeros(len(cage.nodes), sequence.frames, 3)
        others = [frame for frame in range(sequence.frames) if frame != reference.frame]
        for frames, sight in self._sights(sequence, others, seen, reference, mirror_too=refine and whole):
            progress(0.2 + 0.65 * frames[0] / sequence.frames, "Following the beat")
            displacement[:, frames] = self.model.motion(reference.rest, sight)
            if whole:
                contours |= {frame: sight.solids(n) for n, frame in enumerate(frames)}
        points = cage.carry(displacement)
        if refine:
            progress(0.85, "Refining the meshes")
            points = refine_cycle(cage.surfaces, points, contours, reference.frame)
        return points, contours

    def _reconstruct(
        self, sequence: ImageSequence, slices: int | None, refine: bool, progress: Progress
    ) -> BeatingHeart:
        seen = middle_slices(sequence, slices)
        whole = len(seen) == sequence.slices

        progress(0, "Building the heart")
        reference = self.build(sequence, seen, refine)
        cage, ed_frame = reference.cage, reference.frame
        points, contours = self.follow(sequence, seen, reference, refine, progress)
        warnings = list(disagreements(cage.surfaces, points, contours))
        if not whole:
            warnings.append(
                Doubt(f"The motion comes from {len(seen)} of {sequence.slices} slices, so the volumes are estimates.")
            )
        return replace(
            reference.heart(points),
            times_ms=sequence.times_ms,
            ed_frame=ed_frame if sequence.keyframes_only or not whole else None,
            es_frame=1 if sequence.keyframes_only else None,
            warnings=tuple(warnings),
        )

    def _fullest_frame(self, sequence: ImageSequence, seen: range) -> int:
        average = replace(sequence, voxels=sequence.voxels.mean(0, np.float32, keepdims=True))
        middle = mid_ventricle(self.model, Slab.of(average, [0], seen, self.device))
        return fullest_frame(self.model, Slab.of(sequence, list(range(sequence.frames)), seen[middle], self.device))

    def _sights(
        self,
        sequence: ImageSequence,
        frames: list[int],
        seen: range,
        reference: Reference,
        mirror_too: bool,
    ) -> Iterator[tuple[list[int], Sight]]:
        model, size, neighbourhood = self.model, _FRAMES_A_BATCH.get(self.device.type, 2), None
        for first in range(0, len(frames), size):
            batch = frames[first : first + size]
            slab = Slab.of(sequence, batch, seen, self.device)
            encoded = model.encode(*slab.pictures(reference.view_to_lps, model.config.picture_size), mirror_too)
            neighbourhood = neighbourhood or model.neighbourhood(encoded)
            yield batch, model.see(reference.queries, encoded, neighbourhood)


@cache
def shared_tracker(weights: Path | None = None, device: str | None = None) -> Tracker:
    """For a process that serves many studies."""
    return Tracker(weights, device)
