"""A folder of DICOM files to one sequence on one grid."""

from pathlib import Path

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.io.dicom.images import Image, find_images
from cardiac4d.io.dicom.phases import latest_scans, match_phases
from cardiac4d.io.dicom.stack import choose_stack, is_gated, place_slices
from cardiac4d.io.reading import decoding
from cardiac4d.sequence import ImageSequence


def read_dicom(folder: Path) -> ImageSequence:
    """The short-axis cine anywhere under the folder, its slices in order along their normal."""
    with decoding("The DICOM headers are damaged: export the cine again."):
        images, unread = find_images(folder)
        if not images:
            remedy = "unpack its zip archive" if any(folder.glob("*.zip")) else "give a cine's folder, or its 4D file"
            raise Refusal(f"There are no DICOM MR images in the folder: {remedy}.")
        stack, rivals = choose_stack(images)
        reference = _commonest_grid([loop[0] for loop in stack])
        slices, first_mm, spacing_mm, strays = place_slices(stack, reference.normal)
        loops, repeats = latest_scans(slices)
        matched, resampled = match_phases(loops)
    frames = sorted(set().union(*matched.values()))  # a phase that every slice lacks shifts nothing
    table = [[matched.get(index, {}).get(frame) for index in range(len(slices))] for frame in frames]
    present = np.array([[image is not None for image in row] for row in table])
    gaps = [*_name_lost_phases(frames), *_name_gaps(present)]

    index_to_lps = np.eye(4)
    normal, corner = reference.normal, reference.grid[:, 2]
    origin = corner + (first_mm - corner @ normal) * normal
    index_to_lps[:3] = np.column_stack([reference.grid[:, :2], spacing_mm * normal, origin])
    voxels, regridded = _assemble(table, reference)
    _fill_gaps(voxels, present)

    times_ms, partial = None, []
    if all(map(is_gated, loops.values())):
        times_ms = np.array([np.median([image.trigger_ms for image in row if image]) for row in table])
        covered_ms = np.diff(times_ms).mean() * len(times_ms)
        if covered_ms < 0.7 * np.median([loop[0].beat_ms for loop in loops.values()]):
            partial = ["The frames cover only part of the heartbeat, so end-diastole or end-systole may be missing."]
    warnings = (*unread, *rivals, *strays, *repeats, *resampled, *regridded, *gaps, *partial)
    return ImageSequence(voxels, index_to_lps, times_ms, "dicom", warnings)


def _commonest_grid(images: list[Image]) -> Image:
    return max(images, key=lambda image: sum(_resampling(other, image) is None for other in images))


def _resampling(image: Image, reference: Image) -> np.ndarray | None:
    """(2, 3), from the reference's (row, column, 1) to the image's (row, column), or None where they are the same."""
    relative = reference.grid - image.grid * [0, 0, 1]
    axes = image.grid[:, :2]
    matrix = np.linalg.solve(axes.T @ axes, axes.T @ relative)[::-1, [1, 0, 2]]
    shape = _shape(reference)
    same = _shape(image) == shape and (np.abs(matrix - np.eye(2, 3)) @ (*shape, 1)).max() < 0.25
    return None if same else matrix


def _shape(image: Image) -> tuple[int, int]:
    return image.dataset.Rows, image.dataset.Columns


def _assemble(table: list[list[Image | None]], reference: Image) -> tuple[np.ndarray, list[str]]:
    """A slice with a field of view of its own is resampled, so that it stays where it was in the patient."""
    voxels = np.zeros((len(table), len(table[0]), *_shape(reference)), np.float32)
    moved = set()
    for frame, row in enumerate(table):
        for index, image in enumerate(row):
            if image is None:
                continue
            pixels, matrix = image.pixels(), _resampling(image, reference)
            if matrix is None:
                voxels[frame, index] = pixels
            else:
                from scipy.ndimage import affine_transform  # slow to import, and seldom needed

                affine_transform(pixels, matrix, output=voxels[frame, index], order=1, mode="grid-constant")
                moved.add(index)
    warning = f"Slices with another field of view were resampled onto the stack's: {_listed(sorted(moved))}."
    return voxels, [warning] if moved else []


def _name_lost_phases(frames: list[int]) -> list[str]:
    """A warning of the phases that no slice has, or a refusal where end-systole could well be among them."""
    lost = np.setdiff1d(range(frames[-1]), frames)
    if len(lost) > (frames[-1] + 1) // 8:
        raise Refusal(f"Every slice lacks too many phases ({_listed(lost)}): export the whole cine again.")
    return [f"Every slice lacks phase {_listed(lost)}, so the cine has fewer frames."] if len(lost) else []


def _name_gaps(present: np.ndarray) -> list[str]:
    """Warnings for what is absent from this (frames, slices) table, or a refusal where it is too much to fill."""
    warnings = []
    lost = np.flatnonzero(~present.any(0))
    if (np.diff(lost) == 1).any() or len(lost) > present.shape[1] // 5:
        raise Refusal(f"Too much of the stack is missing (slice {_listed(lost)}): export the whole cine again.")
    for index, column in enumerate(present.T):
        frames = np.flatnonzero(~column)
        if index in lost:
            warnings.append(f"Slice {index} is missing, and was filled in from the slices on either side.")
        elif len(frames) > len(column) // 8:
            raise Refusal(f"Slice {index} lacks too many phases ({_listed(frames)}): export the whole cine again.")
        elif len(frames):
            warnings.append(f"Slice {index} lacks phase {_listed(frames)}, filled in from the phases on either side.")
    return warnings


def _fill_gaps(voxels: np.ndarray, present: np.ndarray) -> None:
    frames, scanned = len(present), present.any(0)
    for frame, index in np.argwhere(~present & scanned):
        known = np.flatnonzero(present[:, index])
        back, ahead = ((frame - known) % frames).min(), ((known - frame) % frames).min()
        before, after = voxels[frame - back, index], voxels[(frame + ahead) % frames, index]
        voxels[frame, index] = (ahead * before + back * after) / (ahead + back)
    for index in np.flatnonzero(~scanned):
        voxels[:, index] = (voxels[:, index - 1] + voxels[:, index + 1]) / 2


def _listed(numbers: np.ndarray | list[int]) -> str:
    return ", ".join(map(str, numbers))
