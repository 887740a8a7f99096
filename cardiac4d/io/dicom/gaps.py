"""The phases and slices that a stack lacks: named, and filled in so that nothing shifts or shrinks."""

import math

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal


def name_lost_phases(frames: list[int]) -> list[str]:
    """A warning of the phases that no slice has, or a refusal where end-systole could well be among them."""
    lost = np.setdiff1d(range(frames[-1]), frames)
    if len(lost) > (frames[-1] + 1) // 8:
        raise Refusal(f"Every slice lacks too many phases ({listed(lost)}): export the whole cine again.")
    return [f"Every slice lacks phase {listed(lost)}, so the cine has fewer frames."] if len(lost) else []


def name_gaps(present: np.ndarray) -> list[str]:
    """Warnings for what is absent from this (frames, slices) table, or a refusal where it is too much to fill."""
    warnings: list[str] = []
    lost = np.flatnonzero(~present.any(0))
    if (np.diff(lost) == 1).any() or len(lost) > present.shape[1] // 5:
        raise Refusal(f"Too much of the stack is missing (slice {listed(lost)}): export the whole cine again.")
    for index, column in enumerate(present.T):
        frames = np.flatnonzero(~column)
        if index in lost:
            warnings.append(Doubt(f"Slice {index} is missing, and was filled in from the slices on either side."))
        elif len(frames) > len(column) // 8:
            raise Refusal(f"Slice {index} lacks too many phases ({listed(frames)}): export the whole cine again.")
        elif len(frames):
            warnings.append(f"Slice {index} lacks phase {listed(frames)}, filled in from the phases on either side.")
    return warnings


def fill_phases(voxels: np.ndarray, present: np.ndarray) -> None:
    frames, scanned = len(present), present.any(0)
    for frame, index in np.argwhere(~present & scanned):
        known = np.flatnonzero(present[:, index])
        back, ahead = ((frame - known) % frames).min(), ((known - frame) % frames).min()
        before, after = voxels[frame - back, index], voxels[(frame + ahead) % frames, index]
        voxels[frame, index] = (ahead * before + back * after) / (ahead + back)


def fill_slices(voxels: np.ndarray, lying_at: dict[int, float]) -> None:
    """lying_at: where each scanned slice truly lies, in slices. The grid is interpolated wherever none lies on it."""
    scanned, places = list(lying_at), list(lying_at.values())
    filled = {}
    for index in range(voxels.shape[1]):
        if lying_at.get(index) != index:
            between = np.interp(index, places, range(len(scanned)))
            below, above, share = scanned[math.floor(between)], scanned[math.ceil(between)], between % 1
            filled[index] = (1 - share) * voxels[:, below] + share * voxels[:, above]
    for index, pictures in filled.items():
        voxels[:, index] = pictures


def listed(numbers: np.ndarray | list[int]) -> str:
    return ", ".join(map(str, numbers))
