"""Cutting a volume into a case to draw on, and cutting it again about a better axis without losing the contours."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cardiac4d.errors import Refusal
from cardiac4d.io.feecho4d import write_case
from cardiac4d.io.feecho4d.pictures import Place
from cardiac4d.progress import Progress, no_progress
from cardiac4d.radial.annotation.annotation import Annotation
from cardiac4d.radial.annotation.axis_picker import grid_like
from cardiac4d.radial.annotation.inference import Inference, section
from cardiac4d.radial.annotation.sketch import Sketch
from cardiac4d.radial.case import RadialGrid
from cardiac4d.radial.contours.masks import to_pixels
from cardiac4d.radial.slicing import slice_volume, start_at_symmetry
from cardiac4d.sequence import ImageSequence


def cut_case(
    volume: ImageSequence,
    apex: ArrayLike,
    base: ArrayLike,
    out: Path,
    name: str,
    old: Annotation | None = None,
    progress: Progress = no_progress,
) -> None:
    """Write a new case into `out`, with the contours of the old one, which is not changed."""
    grid = grid_like(volume, apex, base, old.grid if old else None)
    grid = grid if old else start_at_symmetry(volume, grid)
    case = slice_volume(volume, grid, name, lambda done, step: progress(0.6 * done, step))
    progress(0.6, "Writing the slices")
    write_case(replace(case, ed_frame=old.phases[0], es_frame=old.phases[1]) if old else case, out)
    if old:
        new, inference = Annotation(out), Inference(old)
        places = old.drawn + old.unfinished
        for done, place in enumerate(places):
            progress(0.8 + 0.2 * done / len(places), "Moving the contours")
            new.put(place, _carried(old, inference, place, grid))
            if new.save_error:
                raise new.save_error


def _carried(old: Annotation, inference: Inference, place: Place, grid: RadialGrid) -> Sketch:
    """The new slice is another plane, so its contour is the section of the ventricle that the old ones describe.

    Where they describe none, the points go straight across.
    """
    sketch, preview = old.sketch(place), inference.preview(place[0])
    if preview.heart and not preview.is_poor and old.case.drawn[place]:
        with suppress(Refusal):
            mask = section(preview.heart, grid, place[1])
            return Sketch.traced(mask, grid, borders=sketch.has_borders if sketch else None)
    if sketch is None:
        raise Refusal(f"A mask of frame {place[0]} is not a U, so it cannot follow the axis; delete or redraw it.")
    origin, right, down = grid.pixels_to_lps(place[1], to_pixels(np.array([(0, 0), (1, 0), (0, 1)]), grid))
    onto = np.column_stack([right - origin, down - origin])
    in_lps = (old.grid.pixels_to_lps(place[1], to_pixels(line, old.grid)) for line in sketch.lines)
    return replace(sketch, lines=tuple((line - origin) @ onto for line in in_lps))
