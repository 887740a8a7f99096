"""Cutting a volume into a case to draw on, and cutting it again about a better axis without losing the contours."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import RadialGrid
from cardiac4d.io.feecho4d import Place, write_case
from cardiac4d.radial.contours.shapes import to_pixels
from cardiac4d.radial.slicing import slice_volume, start_at_symmetry
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.pickers import grid_like
from cardiac4d.slicer_app.annotation.preview import Previews, section
from cardiac4d.slicer_app.annotation.sketch import Sketch

_ALIKE = np.cos(np.radians(25))  # of two axes: farther apart, the old points say little about the new plane


def cut_case(
    volume: ImageSequence,
    apex: ArrayLike,
    base: ArrayLike,
    out: Path,
    name: str,
    old: Annotation | None = None,
    progress: Progress = no_progress,
) -> None:
    """Write a new case into `out`, with the drawn and accepted contours of the old one, which is not changed."""
    grid = grid_like(volume, apex, base, old.grid if old else None)
    grid = grid if old else start_at_symmetry(volume, grid)
    case = slice_volume(volume, grid, name, lambda done, step: progress(0.6 * done, step))
    progress(0.6, "Writing the slices")
    write_case(replace(case, ed_frame=old.phases[0], es_frame=old.phases[1]) if old else case, out)
    if old:
        new, previews = Annotation(out), Previews(old)
        places = old.drawn + old.unfinished
        is_upside_down = grid.long_axis @ old.grid.long_axis < 0  # and so its slices go round the other way
        for done, place in enumerate(places):
            progress(0.8 + 0.2 * done / len(places), "Moving the contours")
            frame, index = place
            if is_upside_down and 0 < index < grid.slices - 1:
                index = grid.slices - 1 - index
            new.put((frame, index), _carried(old, previews, place, grid, index), old.marks.get(place))
            if new.save_error:
                raise new.save_error


def _carried(old: Annotation, previews: Previews, place: Place, grid: RadialGrid, index: int) -> Sketch:
    """The points go straight across to the new plane, and then move as far as the ventricle's section does.

    Taking the new section itself would smooth the drawing away, a little more with every correction.
    """
    sketch, preview = old.sketch(place), previews.preview(place[0])
    if sketch is None:
        raise Refusal(f"A mask of frame {place[0]} is not a U, so it cannot follow the axis; delete or redraw it.")
    origin, right, down = grid.pixels_to_lps(index, to_pixels(np.array([(0, 0), (1, 0), (0, 1)]), grid))
    onto = np.column_stack([right - origin, down - origin])

    def across(line: np.ndarray) -> np.ndarray:
        return (old.grid.pixels_to_lps(place[1], to_pixels(line, old.grid)) - origin) @ onto

    lines = [across(line) for line in sketch.lines]
    if preview.heart and not preview.is_poor and sketch.finished:
        with suppress(Refusal):
            before, after = (
                Sketch.traced(section(preview.heart, slices, number), slices, borders=sketch.has_borders)
                for slices, number in ((old.grid, place[1]), (grid, index))
            )
            if abs(grid.long_axis @ old.grid.long_axis) < _ALIKE:
                return after
            lines = [_moved_like(line, [*map(across, before.curves())], after.curves()) for line in lines]
    return replace(sketch, lines=tuple(lines))


def _moved_like(line: np.ndarray, before: list[np.ndarray], after: list[np.ndarray]) -> np.ndarray:
    """Each point moves as does the nearest sample of the nearest of these curves."""
    distances = [np.linalg.norm(line[:, None] - curve, axis=2) for curve in before]
    nearest = int(np.argmin([to_curve.min(axis=1).mean() for to_curve in distances]))
    moves = min((after[nearest][::way] - before[nearest] for way in (1, -1)), key=lambda move: np.abs(move).sum())
    return line + moves[distances[nearest].argmin(axis=1)]
