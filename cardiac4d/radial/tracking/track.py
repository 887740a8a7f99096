"""The whole of tracking: match the drawn frames, follow the images between them, and draw the masks."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cardiac4d.errors import Refusal
from cardiac4d.progress import Progress, no_progress
from cardiac4d.radial.case import CAVITY, WALL, RadialCase, RadialGrid
from cardiac4d.radial.tracking.cycle import Stretch, smooth_cycle, through, trust
from cardiac4d.radial.tracking.follow import Follower
from cardiac4d.radial.tracking.keys import KeyMatcher
from cardiac4d.radial.tracking.outline import INNER, Distances, Outline
from cardiac4d.radial.tracking.splines import MODES, Splines

_MARGIN = 0.22  # of the ventricle's length: the room that it has to move in
_BAND = 0.06  # of that length: how far beyond the wall the tissue is followed
_POINTS = 9000


def track_masks(case: RadialCase, progress: Progress = no_progress) -> RadialCase:
    """The case with a mask on every slice of every frame, and a warning for any doubt. Drawn masks are never changed.

    It starts from the frames that have a mask on every slice: usually ED and ES, but any, and one is enough. So fill
    each drawn frame round the axis first. The frames are taken to be one beat. Where the images are hidden or absent,
    the masks pass smoothly from one drawn frame to the next.
    """
    keys = np.flatnonzero(case.drawn.all(1))
    if case.masks is None or not len(keys):
        raise Refusal("No frame is drawn at every angle, so there is nothing to track: draw ED and ES first.")
    if len(keys) == case.frames:
        return case
    progress(0, "Matching the drawn frames")
    box, grid, length = _box(case, case.masks[keys])
    drawn, images = case.masks[box], case.images[box]
    reference = max(keys, key=lambda key: np.count_nonzero(drawn[key] == CAVITY))
    outline, distances = Outline(drawn[reference]), Distances(drawn[reference])
    band = _band(drawn[reference], length)
    splines = Splines(grid, *band, length)
    corners = splines.at(outline.slices, outline.pixels)

    matcher, motions, borders = KeyMatcher(splines, outline, distances), {}, []
    for key in keys:
        target = distances if key == reference else Distances(drawn[key])
        motions[key] = np.zeros((3, MODES)) if key == reference else matcher.match(target)
        borders.append(target.snap(outline, corners.moved(motions[key])))

    follower, stretches = Follower(images, splines.at(*band), length), []
    pictured = images.any((1, 2, 3))
    for first, last in zip(keys, [*keys[1:], keys[0] + case.frames], strict=True):
        progress(0.2 + 0.6 * (first - keys[0]) / case.frames, "Tracking")
        frames = np.arange(first, last + 1) % case.frames
        start, end = motions[frames[0]], motions[frames[-1]]
        runs = follower.follow(frames, start, end - start), follower.follow(frames[::-1], end, end - start)[::-1]
        stretches.append(Stretch(frames, np.array(runs)))

    # Moving out from the cavity's middle, in proportion to the distance from it, is growth by that proportion.
    outward = (outline.pixels - outline.pixels[outline.borders[INNER]].mean(0)) * outline.borders[INNER][:, None]
    outward *= np.array([1, 0.3], np.float32)
    swelling = corners.pull(outward) / np.mean(np.square(outward) @ [1, 1 / 0.3])
    trusted = trust(stretches, swelling) if pictured.any() else 0.0
    shares, rest = np.zeros((case.frames, len(keys))), np.zeros((case.frames, 3, MODES))
    for index, stretch in enumerate(stretches):
        share, rest[stretch.frames] = through(stretch, swelling, trusted)
        shares[stretch.frames[:-1], index] += 1 - share[:-1]
        shares[stretch.frames[:-1], (index + 1) % len(keys)] += share[:-1]
    shares, rest = smooth_cycle(shares, keys).astype(np.float32), smooth_cycle(rest, keys)

    progress(0.8, "Drawing the tracked masks")
    masks, key_corners = np.zeros(case.masks.shape, np.uint8), np.array(borders)
    for frame in np.setdiff1d(range(case.frames), keys):
        outline.fill(masks[box][frame], np.tensordot(shares[frame], key_corners, 1) + corners.shifts(rest[frame]))
    masks[case.drawn] = case.masks[case.drawn]
    warnings = (*case.warnings, *_doubts(len(keys), trusted))
    return replace(case, masks=masks, drawn=np.ones_like(case.drawn), warnings=warnings)


def _box(case: RadialCase, masks: np.ndarray) -> tuple[tuple[slice, ...], RadialGrid, float]:
    """The part of the pictures round the masks, a grid for it, and the ventricle's length in pixels."""
    used = masks.any((0, 1))
    rows, columns = np.flatnonzero(used.any(1)), np.flatnonzero(used.any(0))
    length = float(max(np.ptp(rows), np.ptp(columns)))
    if length < 12 or not all((masks == value).any((1, 2, 3)).all() for value in (CAVITY, WALL)):
        raise Refusal("A drawn frame has no wall round a cavity to track: draw it again.")
    margin, middle = round(_MARGIN * length), int(case.grid.centre[0])
    reach = min(np.abs(columns - middle).max() + margin, middle)  # alike on both sides, to keep the axis in the middle
    box = np.s_[:, :, max(rows[0] - margin, 0) : rows[-1] + margin + 1, middle - reach : middle + reach + 1]
    return box, RadialGrid(*masks[box].shape[1:], case.pixel_mm), length


def _band(masks: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The slices and pixels of points spread over the wall and the edges of the ventricle."""
    size = (1, *[2 * round(_BAND * length) + 1] * 2)
    near = (ndimage.maximum_filter(masks, size) != ndimage.minimum_filter(masks, size)) | (masks == WALL)
    places = np.flatnonzero(near)
    chosen = np.sort(np.random.default_rng(0).choice(places, min(_POINTS, len(places)), replace=False))
    slices, rows, columns = np.unravel_index(chosen, masks.shape)
    return slices, np.stack([columns, rows], -1)


def _doubts(keys: int, trusted: float) -> list[str]:
    if trusted < 0.5:
        return [
            "The images do not show the beat that the masks do, so the frames between the drawn ones are interpolated "
            "rather than tracked; do not rely on the shape of the volume curve."
        ]
    if keys == 1:
        return ["Only one frame is drawn, and tracking from it tends to understate the EF: draw both ED and ES."]
    return []
