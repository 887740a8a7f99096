"""The left ventricle's axis, found by its look: a long, round, dark cavity in a thick wall, which beats."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cardiac4d.errors import Refusal
from cardiac4d.sequence import ImageSequence

_VOXELS = 72  # along the side of a cube as large as the volume
_FRAMES = 6
_SEEDS = 10
_RAYS = 300
_CONVINCING = 0.25
_LEAST_BEAT = 0.03  # of the contrast: how much brighter the cavity's place gets when the wall moves into it
_WALL = 0.18  # from the tip of the blood that is seen to the outer apex, in lengths of that blood


def _directions() -> np.ndarray:
    """(rays, 3), evenly over the sphere."""
    z = 1 - (2 * np.arange(_RAYS) + 1) / _RAYS
    turn = np.arange(_RAYS) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z])


_DIRECTIONS = _directions()


@dataclass(frozen=True)
class _Cavity:
    """In the coarse volume's voxels. border: (rays, 3). likeness: to a left ventricle, from 0 to 1."""

    centre: np.ndarray
    border: np.ndarray
    apex: np.ndarray
    base: np.ndarray
    contrast: float
    likeness: float


def find_axis(sequence: ImageSequence) -> tuple[np.ndarray, np.ndarray]:
    """The apex and the base in LPS, or a Refusal where no cavity is convincing. It can take the wrong chamber."""
    frames = np.unique(np.linspace(0, sequence.frames, _FRAMES, endpoint=False).astype(int))
    volumes, scanned, to_lps = _coarse(sequence, frames)
    cavities = [cavity for volume in volumes for cavity in _cavities(volume, scanned)]
    cavities = [cavity for cavity in cavities if cavity.likeness >= _CONVINCING]
    if len(volumes) > 1:
        cavities = [cavity for cavity in cavities if _beat(cavity, volumes) >= _LEAST_BEAT]
    if not cavities:
        raise Refusal("No left ventricle stands out in this volume: set its axis yourself, with --apex and --base.")
    best = max(cavities, key=lambda cavity: cavity.likeness)
    # The same chamber in other frames steadies the direction, and gives the length at its fullest.
    span = best.base - best.apex
    alike = [
        cavity
        for cavity in cavities
        if np.linalg.norm(cavity.centre - best.centre) < 0.2 * np.linalg.norm(span)
        and (cavity.base - cavity.apex) @ span > 0.94 * np.linalg.norm(cavity.base - cavity.apex) * np.linalg.norm(span)
        and cavity.likeness > 0.6 * best.likeness
    ]
    apex, base = np.mean([(cavity.apex, cavity.base) for cavity in alike], axis=0)
    fullest = max(np.linalg.norm(cavity.base - cavity.apex) for cavity in alike) / np.linalg.norm(base - apex)
    ends = apex + np.outer([-_WALL * fullest, fullest], base - apex)
    apex, base = ends @ to_lps[:3, :3].T + to_lps[:3, 3]
    return apex, base


def _coarse(sequence: ImageSequence, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames in cubic voxels without their speckle, where the scan reaches, and the matrix from indices to LPS."""
    shape, spacing = np.array(sequence.voxels.shape[1:]), sequence.spacing_mm[::-1]
    steps = np.prod(shape * spacing) ** (1 / 3) / _VOXELS / spacing
    weights = []
    for size, step in zip(shape, steps, strict=True):
        offsets = np.abs(np.arange(0, size - 1, step)[:, None] - np.arange(size)) / max(2 * step, 1)
        tent = np.maximum(1 - offsets, 0).astype(np.float32)
        weights.append(tent / tent.sum(1, keepdims=True))

    def shrunk(volume: np.ndarray) -> np.ndarray:
        return np.tensordot(weights[0], [weights[1] @ (picture @ weights[2].T) for picture in volume], 1)

    first = sequence.voxels[0]
    darkest, brightest = float(first.min()), float(first.max())
    volumes = np.array([shrunk(sequence.voxels[frame]) for frame in frames]) - darkest
    lit = shrunk(first > darkest + 0.02 * (brightest - darkest)) > 0.9
    # Blood can be as black as what is beyond the scan, but it has tissue on either side.
    between = [
        np.maximum.accumulate(lit, axis) & np.flip(np.maximum.accumulate(np.flip(lit, axis), axis), axis)
        for axis in range(3)
    ]
    to_lps = sequence.index_to_lps[:, [2, 1, 0, 3]] * [*steps, 1]
    return volumes, np.sum(between, axis=0) >= 2, to_lps


def _cavities(volume: np.ndarray, scanned: np.ndarray) -> list[_Cavity]:
    if not scanned.any():
        return []
    blood, tissue = np.percentile(volume[scanned], (0.5, 60))
    depth = ndimage.distance_transform_edt(np.pad(scanned & (volume < 0.6 * blood + 0.4 * tissue), 1))[1:-1, 1:-1, 1:-1]
    peaks = np.argwhere((depth == ndimage.maximum_filter(depth, 5)) & (depth >= 2))
    seeds: list[np.ndarray] = []
    for peak in sorted(peaks, key=lambda peak: -depth[tuple(peak)]):
        if len(seeds) < _SEEDS and all(np.linalg.norm(peak - seed) > depth[tuple(seed)] for seed in seeds):
            seeds.append(peak)
    known = np.where(scanned, volume, np.float32("nan"))
    return [cavity for seed in seeds if (cavity := _explore(known, seed, depth[tuple(seed)], tissue))]


def _explore(volume: np.ndarray, centre: np.ndarray, radius: float, tissue: float) -> _Cavity | None:
    """Cast rays to the wall and fit an ellipsoid, which bridges the valve and shadows; then again from its middle."""
    blood = float(np.nanmedian(_at(volume, centre + radius / 2 * _DIRECTIONS)))
    contrast, steps = tissue - blood, np.arange(1, 80) / 80 * 5 * radius
    if not contrast > 0.25 * tissue:
        return None
    shape = np.eye(3) * 1.3  # stretches the rays, so that they meet the border evenly
    for _ in range(3):
        rays = _DIRECTIONS @ shape / np.linalg.svd(shape, compute_uv=False).min()
        bright = _at(volume, centre + rays[:, None] * steps[:, None]) > blood + 0.45 * contrast
        hits = rays * steps[bright.argmax(1), None]
        met = bright.any(1) & (bright.argmax(1) > 0)
        if met.mean() < 0.5 or not (ellipsoid := _ellipsoid(hits[met])):
            return None
        middle, radii, axes = ellipsoid
        reach = np.linalg.norm((hits - middle) @ axes / radii, axis=1)
        on_wall = met & (np.abs(reach - 1) < 0.2)
        border, centre, shape = centre + hits[on_wall], centre + middle, axes * radii @ axes.T
    if on_wall.mean() < 0.5:
        return None

    along = (border - centre) @ axes[:, 0]
    sideways = border - centre - np.outer(along, axes[:, 0])
    width = np.linalg.norm(sideways, axis=1)
    low, high = np.percentile(along, (1, 99))
    sides = np.abs(along) < 0.7 * radii[0]
    outward = sideways[sides] / width[sides, None]
    layers = _at(volume, border[sides] + outward * (high - low) * np.reshape([0.08, 0.12], (2, 1, 1)))
    walled = np.mean(layers.min(0) > blood + 0.5 * contrast)

    # The base is the blunter end, and has the atrium's blood beyond it.
    ends = centre + np.outer([low, high], axes[:, 0])
    beyond = ends[:, None] + (ends - ends[::-1])[:, None] * 0.25 + 0.5 * radii[2] * _DIRECTIONS
    darkness = np.nan_to_num((tissue - _at(volume, beyond)) / contrast, nan=0.3).clip(0, 1).mean(1)
    taper = np.polyfit(along[sides], width[sides], 1)[0]
    polarity = darkness[1] - darkness[0] + 2 * taper
    apex, base = ends if polarity > 0 else ends[::-1]
    pointed = np.interp(abs(polarity), (0.2, 0.8), (0.3, 1))
    long = np.interp((high - low) / (radii[1] + radii[2]), (1, 1.5, 3, 4.5), (0.2, 1, 1, 0))
    round_ = np.interp(radii[2] / radii[1], (0.4, 0.8), (0.2, 1))
    return _Cavity(centre, border, apex, base, contrast, float(on_wall.mean() * walled * long * round_ * pointed))


def _ellipsoid(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The middle, the radii from the longest, and their directions as columns, through most of (points, 3)."""
    x, y, z = points.T
    terms = np.column_stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z, x, y, z])
    distances = np.linalg.norm(points, axis=1)
    weights = 1 / (1 + (distances / np.median(distances) / 1.5) ** 6)
    for _ in range(8):
        fit = np.linalg.lstsq(terms * weights[:, None], weights, rcond=None)[0]
        weights = 1 / (1 + ((terms @ fit - 1) / 0.3) ** 2)
    form = fit[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
    curvatures, axes = np.linalg.eigh(form)
    if curvatures[0] <= 0.01 * curvatures[2]:
        return None
    middle = np.linalg.solve(form, -fit[6:] / 2)
    return middle, np.sqrt((1 + middle @ form @ middle) / curvatures), axes


def _beat(cavity: _Cavity, volumes: np.ndarray) -> float:
    return float(np.ptp([np.nanmean(_at(volume, cavity.border)) for volume in volumes]) / cavity.contrast)


def _at(volume: np.ndarray, points: np.ndarray) -> np.ndarray:
    """NaN outside the volume."""
    return ndimage.map_coordinates(volume, np.moveaxis(points, -1, 0), order=1, cval=np.nan)
