"""Moving the reference heart to each frame of a cine, from all of its slices or from a few."""

from collections.abc import Iterator

import torch
from torch import Tensor

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.model import TetHeart
from cardiac4d.tetheart.networks.motion import Observation
from cardiac4d.tetheart.nudge import nudge
from cardiac4d.tetheart.reference import Reference
from cardiac4d.tetheart.refine import onto_contours, smooth_cycle
from cardiac4d.tetheart.slices import Slab

# Small batches stay within a processor's cache; a GPU wants large ones.
_FRAMES_A_BATCH = {"cpu": 2, "cuda": 16}


def follow_stacks(
    model: TetHeart, reference: Reference, sequence: ImageSequence, refine: bool, progress: Progress
) -> tuple[list[Tensor], list[ContourStack]]:
    """Each mesh's (frames, vertices, 3) points in view space, and each frame's contours."""
    cage = reference.cage
    found = {reference.frame: reference.observation.contour_stack(0)}
    displacement = cage.nodes.new_zeros(len(cage.nodes), sequence.frames, 3)
    for frames, observation in _observations(model, reference, sequence, range(sequence.slices), refine, progress):
        displacement[:, frames] = model.motion(reference.rest, observation)
        found |= {frame: observation.contour_stack(n) for n, frame in enumerate(frames)}
    points, contours = cage.carry(displacement), [found[frame] for frame in range(sequence.frames)]
    if refine:
        progress(0.85, "Refining the meshes")
        points = smooth_cycle(reference, onto_contours(reference, points, contours))
    return points, contours


def follow_slices(
    model: TetHeart, reference: Reference, sequence: ImageSequence, seen: range, refine: bool, progress: Progress
) -> list[Tensor]:
    """Each mesh's (frames, vertices, 3) points in view space, from the `seen` slices alone."""
    at_rest = [surface.points[None] for surface in reference.cage.surfaces]
    at_rest = [part[0] for part in (onto_contours(reference, at_rest, [reference.contours]) if refine else at_rest)]
    moved = {reference.frame: at_rest}
    for frames, observation in _observations(model, reference, sequence, seen, refine, progress):
        moved |= zip(frames, move_with_slices(model, reference, at_rest, observation, refine), strict=True)
    points = [torch.stack(parts) for parts in zip(*(moved[frame] for frame in range(sequence.frames)), strict=True)]
    return smooth_cycle(reference, points) if refine else points


def move_with_slices(
    model: TetHeart, reference: Reference, at_rest: list[Tensor], observation: Observation, refine: bool = True
) -> Iterator[list[Tensor]]:
    """Each mesh's (vertices, 3) points, from those at rest, for each frame of the observation."""
    cage, displacement = reference.cage, model.motion(reference.rest, observation)
    for frame, moves in enumerate(zip(*cage.spread(displacement), strict=True)):
        points = [part + move for part, move in zip(at_rest, moves, strict=True)]
        yield nudge(reference, points, cage.nodes + displacement[:, frame], observation, frame) if refine else points


def _observations(
    model: TetHeart, reference: Reference, sequence: ImageSequence, seen: range, mirror_too: bool, progress: Progress
) -> Iterator[tuple[list[int], Observation]]:
    """Every frame but the reference, a few at a time."""
    device, neighbourhood = reference.queries.device, None
    frames, size = [n for n in range(sequence.frames) if n != reference.frame], _FRAMES_A_BATCH.get(device.type, 2)
    for first in range(0, len(frames), size):
        progress(0.2 + 0.65 * first / sequence.frames, "Following the beat")
        batch = frames[first : first + size]
        slab = Slab.of(sequence, batch, seen, device)
        encoded = model.moving.encode(*slab.images(reference.view_to_lps, model.config.image_size), mirror_too)
        neighbourhood = neighbourhood or model.moving.neighbourhood(encoded)
        yield batch, model.moving.see(reference.queries, encoded, neighbourhood)
