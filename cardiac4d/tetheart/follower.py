"""Moving a heart that was built from a stack with each frame of a live scan."""

import numpy as np
import torch

from cardiac4d.sequence import ImageSequence
from cardiac4d.tetheart.live_slices import LiveSlice, picture_of
from cardiac4d.tetheart.networks.encoder import ENDOCARDIUM, EPICARDIUM
from cardiac4d.tetheart.refine import refine_cycle
from cardiac4d.tetheart.slices import middle_slices
from cardiac4d.tetheart.tracker import Tracker


class Follower:
    """heart: one frame, at end-diastole."""

    def __init__(self, tracker: Tracker, stack: ImageSequence) -> None:
        """stack: a cine, or one frame at end-diastole."""
        self._model = tracker.model
        tracker.on_device(lambda: self._prepare(tracker, stack))

    def _prepare(self, tracker: Tracker, stack: ImageSequence) -> None:
        self._reference = reference = tracker.build(stack, middle_slices(stack, None))
        surfaces = reference.cage.surfaces
        at_rest = [surface.points[None] for surface in surfaces]
        refined = refine_cycle(surfaces, at_rest, {0: reference.contours}, 0)
        self._corrections = [(after - before)[0] for after, before in zip(refined, at_rest, strict=True)]
        self.heart = reference.heart(refined)

    @torch.inference_mode()
    def move(self, slices: list[LiveSlice]) -> dict[str, np.ndarray] | None:
        """Each mesh's (vertices, 3) points in LPS millimetres; None where no slice shows the left ventricle."""
        model, reference = self._model, self._reference
        views = [
            view for live in slices if (view := picture_of(live, reference.view_to_lps, model.config.picture_size))
        ]
        if not views:
            return None
        pictures, planes = (torch.stack(parts) for parts in zip(*views, strict=True))
        encoded = model.encode(pictures[None], planes)
        sight = model.see(reference.queries, encoded, model.neighbourhood(encoded))
        if not (sight.distances[0, [ENDOCARDIUM, EPICARDIUM]] < 0).flatten(1).any(1).all():
            return None
        points = reference.cage.carry(model.motion(reference.cage, reference.sight, sight))
        points = [part[0] + correction for part, correction in zip(points, self._corrections, strict=True)]
        return {key: part.numpy() for key, part in reference.in_patient_space(points).items()}
