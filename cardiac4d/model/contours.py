"""What the model is fitted to: contours on a short-axis stack, and points from any other view."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.structures import LV, RV, STRUCTURES, VENTRICULAR
from cardiac4d.model.template import EPI

_LEAST_PIXELS = 4


@dataclass(frozen=True)
class Points:
    """positions: (points, 3), LPS millimetres. frames: (points,), the frame of each."""

    positions: np.ndarray
    frames: np.ndarray


@dataclass(frozen=True)
class BorderContours:
    """One border's contours in every frame and slice.

    points: on the contours, about a pixel apart. slices: (points,), the slice of each.
    areas_mm2: (frames, slices); zero beyond the ventricle's ends, and interpolated where a slice between has none.
    left_out: (frames,), the largest contour that lay apart from the ventricle, as a share of the largest of all.
    """

    points: Points
    slices: np.ndarray
    areas_mm2: np.ndarray
    left_out: np.ndarray

    @classmethod
    def at_zero_level(cls, distances: np.ndarray, index_to_lps: np.ndarray) -> "BorderContours":
        """distances: (frames, slices, rows, columns), signed, in pixels and negative inside. The base comes first."""
        inside = distances < 0
        rows, columns = (np.flatnonzero(inside.any((0, 1, other))) for other in (3, 2))
        top, left = (max(found[0] - 1, 0) if len(found) else 0 for found in (rows, columns))
        box = np.s_[..., top : rows.max(initial=0) + 2, left : columns.max(initial=0) + 2]
        pixels = (0.5 - distances[box]).clip(0, 1).sum((2, 3), dtype=np.float32)
        kept = main_run(np.count_nonzero(inside[box], (2, 3)))

        indices = zero_crossings(distances[box]) + np.array([left, top, 0])
        indices = indices.compress(kept.take(indices[:, 2].astype(np.intp)), 0)
        frames, slices = np.divmod(indices[:, 2].astype(np.intp), kept.shape[1])
        indices[:, 2] = slices
        points = Points(indices @ index_to_lps[:3, :3].T + index_to_lps[:3, 3], frames)

        areas, every = np.zeros(kept.shape), np.arange(kept.shape[1])
        for frame in np.flatnonzero(kept.any(1)):
            areas[frame] = np.interp(every, every[kept[frame]], pixels[frame, kept[frame]], 0, 0)
        left_out = (pixels * ~kept).max(1) / pixels.max(1).clip(1)
        return cls(points, slices, areas * np.linalg.norm(np.cross(*index_to_lps[:3, :2].T)), left_out)


@dataclass(frozen=True)
class HeartContours:
    """stack: by border ("lv", "epi", "rv"), its contours on the slices.

    index_to_lps: (4, 4), from (column, row, slice, 1) of the stack, whose base comes first.
    other_views: for each further plane, such as a long-axis view: by border, points that lie on it.
    landmarks: by name: "mitral" and "tricuspid" hinges, and the LV cavity's "apex".
    stack_share: how much the slice sums still count in the volumes whose base the landmarks place.
    """

    stack: dict[str, BorderContours]
    index_to_lps: np.ndarray
    other_views: tuple[Mapping[str, Points], ...] = ()
    landmarks: Mapping[str, Points] = field(default_factory=dict)
    stack_share: float = 0.0

    @classmethod
    def of_distances(cls, distances: Mapping[str, np.ndarray], index_to_lps: np.ndarray) -> "HeartContours":
        """distances: by border, as for `BorderContours.at_zero_level`."""
        stack = {border: BorderContours.at_zero_level(maps, index_to_lps) for border, maps in distances.items()}
        return cls({border: found for border, found in stack.items() if found.areas_mm2.any()}, index_to_lps)

    @classmethod
    def of_labels(cls, labels: np.ndarray, index_to_lps: np.ndarray) -> "HeartContours":
        """labels: (frames, slices, rows, columns) with the values of `STRUCTURES`, and the base first."""
        lv, wall, rv = (labels == STRUCTURES[key].label for key in VENTRICULAR)
        masks = {LV: lv, EPI: (lv | wall) & wall.any(), RV: rv}
        return cls.of_distances({border: np.float32(0.5) - mask for border, mask in masks.items()}, index_to_lps)

    def require(self, *borders: str, in_every_frame: bool = False) -> None:
        if not all(border in self.stack for border in borders):
            raise Refusal("The ventricles could not be outlined: give a bright-blood short-axis cine of both of them.")
        if in_every_frame and not all(self.stack[border].areas_mm2.any(1).all() for border in borders):
            raise Refusal("The left ventricle could not be outlined in every frame; check that each of them shows it.")

    @property
    def normal(self) -> np.ndarray:
        """(3,), LPS unit vector across the slices, towards the apex."""
        normal = np.cross(*self.index_to_lps[:3, :2].T)
        return normal / np.linalg.norm(normal) * np.sign(normal @ self.index_to_lps[:3, 2])

    @property
    def step_mm(self) -> float:
        return float(self.normal @ self.index_to_lps[:3, 2])


def zero_crossings(distances: np.ndarray) -> np.ndarray:
    """(points, 3) as column, row and the number of the image: where (..., rows, columns) images change sign."""
    padded = np.pad(distances.reshape(-1, *distances.shape[-2:]), ((0, 0), (1, 1), (1, 1)), constant_values=0.5)
    flat, width, crossings = padded.ravel(), padded.shape[2], []
    inside = flat < 0
    for axis, step in enumerate((1, width)):
        at = np.flatnonzero(inside[:-step] != inside[step:])
        image, pixel = np.divmod(at, padded[0].size)
        places = np.column_stack([pixel % width - 1.0, pixel // width - 1.0, image])
        places[:, axis] += flat[at] / (flat[at] - flat[at + step])
        crossings.append(places)
    return np.concatenate(crossings)


def base_first(areas: np.ndarray) -> bool:
    """From (slices,) areas. The ventricles taper towards the apex, so their bulk lies nearer the base."""
    return bool(areas @ np.arange(len(areas)) / areas.sum() < np.flatnonzero(areas).mean())


def main_run(pixels: np.ndarray) -> np.ndarray:
    """Which of (stacks, slices) contours belong to the ventricle, from their areas in pixels.

    An empty slice is bridged only for the sake of substantial contours beyond it, so a stray blob is left out.
    Towards the base one full slice is not enough, since an atrium lies beyond the valve's slice.
    """
    present, slices = pixels >= _LEAST_PIXELS, np.arange(pixels.shape[1])
    largest = pixels.max(1, keepdims=True)
    gap_costs = np.where(slices < len(slices) // 2, largest + 1, largest // 2)
    totals = np.pad(np.where(present, pixels, -gap_costs).cumsum(1), ((0, 0), (1, 0)))
    best = np.triu(totals[:, None, :] - totals[:, :, None]).reshape(len(pixels), -1).argmax(1)
    first, stop = np.divmod(best[:, None], totals.shape[1])
    return present & (slices >= first) & (slices < stop)
