"""What follows from the drawn contours. None of it is saved, so it can never replace or pass for one of them."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.heart import BeatingHeart
from cardiac4d.io.feecho4d.pictures import Place
from cardiac4d.radial.angles import widest_gap_degrees
from cardiac4d.radial.annotation.annotation import Annotation
from cardiac4d.radial.annotation.sketch import Sketch
from cardiac4d.radial.case import RadialGrid
from cardiac4d.radial.ghd.fit import fit_frame, to_heart
from cardiac4d.radial.mesh_masks import mesh_masks

_OWN_GAP_DEGREES = 90  # with drawn slices farther apart, a frame leans on its tracked mesh, as it will in the result


class Status(IntEnum):
    MISSING = 0
    INFERRED = 1
    UNFINISHED = 2
    DRAWN = 3


@dataclass(frozen=True)
class Preview:
    """One frame's ventricle, or None and, if there are masks, why. is_poor: it misses much of what is drawn."""

    heart: BeatingHeart | None = None
    problem: str | None = None
    is_poor: bool = False
    sketches: dict[tuple[int, bool], Sketch | None] = field(default_factory=dict)

    @property
    def cavity_ml(self) -> float:
        assert self.heart
        cavity = self.heart.meshes["lv"]
        return float(enclosed_volume(cavity.points[0], cavity.triangles)) / 1000


class Inference:
    def __init__(self, annotation: Annotation) -> None:
        self._annotation = annotation
        self._tracked: BeatingHeart | None = None
        self._previews: dict[int, tuple[int, Preview]] = {}  # by frame, with the revision that each is of

    def use_tracked(self, heart: BeatingHeart) -> None:
        """Let the frames that are not drawn follow a reconstruction."""
        self._tracked = heart
        self._previews.clear()

    def statuses(self) -> np.ndarray:
        """(frames, slices) of `Status`."""
        drawn = self._annotation.case.drawn
        statuses = np.full(drawn.shape, Status.INFERRED if self._tracked else Status.MISSING)
        statuses[drawn.any(axis=1)] = Status.INFERRED
        for frame, (revision, preview) in self._previews.items():
            if preview.problem and revision == self._annotation.revisions[frame]:
                statuses[frame] = Status.MISSING
        statuses[drawn] = Status.DRAWN
        for place in self._annotation.unfinished:
            statuses[place] = Status.UNFINISHED
        return statuses

    def preview(self, frame: int) -> Preview:
        revision = self._annotation.revisions[frame]
        if frame not in self._previews or self._previews[frame][0] != revision:
            self._previews[frame] = revision, self._fit(frame)
        return self._previews[frame][1]

    def sketch(self, place: Place, *, borders: bool) -> Sketch | None:
        """The preview's section, as a contour that could be taken over."""
        preview, grid, key = self.preview(place[0]), self._annotation.grid, (place[1], borders)
        if preview.heart and key not in preview.sketches:
            preview.sketches[key] = None
            with suppress(Refusal):
                mask = section(preview.heart, grid, place[1])
                preview.sketches[key] = Sketch.traced(mask, grid, borders=borders)
        return preview.sketches.get(key)

    def _fit(self, frame: int) -> Preview:
        annotation = self._annotation
        masks, drawn, grid = annotation.masks[frame], annotation.case.drawn[frame], annotation.grid
        tracked = self._tracked and _one_frame(self._tracked, frame)
        if not drawn.any():
            return Preview(tracked)
        if tracked and frame not in annotation.phases and widest_gap_degrees(drawn) > _OWN_GAP_DEGREES:
            masks, drawn = np.where(drawn[:, None, None], masks, mesh_masks(tracked, grid)[0]), np.ones_like(drawn)
        try:
            fit = fit_frame(masks, drawn, grid)
        except Refusal as refusal:
            return Preview(problem=str(refusal))
        return Preview(to_heart([fit], grid), is_poor=fit.is_poor)


def section(heart: BeatingHeart, grid: RadialGrid, index: int) -> np.ndarray:
    """The first frame's mask on one slice."""
    return mesh_masks(heart, grid, [index])[0, 0]


def _one_frame(heart: BeatingHeart, frame: int) -> BeatingHeart:
    meshes = {key: replace(mesh, points=mesh.points[frame : frame + 1]) for key, mesh in heart.meshes.items()}
    return BeatingHeart(meshes, heart.long_axis)
