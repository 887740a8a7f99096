"""Radial slicing timed beside the paper's way: turning the whole volume for each angle, with SimpleITK."""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import RadialGrid
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.slicing import slice_echo


def benchmark_slicing(voxels: int = 128, frames: int = 40, turns: int = 4, progress: Progress = no_progress) -> dict:
    """Wall-clock seconds for one volume and for `frames` of them, both by cubic interpolation on every core.

    Every turn costs the same and all of them take many minutes, so `turns` are timed and the total is scaled.
    Slicing includes the search for the starting angle, and makes finer pictures than the turned volumes hold.
    """
    progress(0, "Making the phantom")
    phantom = echo_phantom(frames=2, voxels=voxels)
    figures: dict = {"voxels": [voxels] * 3, "turns_timed": turns}
    for key, count in (("volume", 1), ("sequence", frames)):
        progress(0.5 * (count > 1), "Timing slicing")
        sequence = replace(phantom.sequence, voxels=phantom.sequence.voxels[np.arange(count) % 2])
        tracemalloc.start()
        started = time.perf_counter()
        case = slice_echo(sequence, (phantom.apex, phantom.base))
        slicing_s = time.perf_counter() - started
        arrays_gb = (tracemalloc.get_traced_memory()[1] + sequence.voxels.nbytes) / 1e9
        tracemalloc.stop()

        voxel_mm = float(sequence.spacing_mm[0])
        grid = RadialGrid(case.slices, voxels, voxels, (voxel_mm, voxel_mm), case.to_lps)
        started = time.perf_counter()
        for turn in range(turns):
            slice_by_turning(sequence, turn % count, grid, turn * case.slices // turns)
        turning_s = (time.perf_counter() - started) / turns * case.slices * count
        figures[key] = {
            "shape": case.images.shape,
            "slicing_s": slicing_s,
            "turning_s": turning_s,
            "times_faster": turning_s / slicing_s,
            "peak_arrays_gb": arrays_gb,
        }
    return figures


def slice_by_turning(sequence: ImageSequence, frame: int, grid: RadialGrid, index: int) -> np.ndarray:
    """(rows, columns): the middle slice of the volume, once it is turned to the angle of slice `index`."""
    volume = sitk.GetImageFromArray(sequence.voxels[frame])
    to_index = np.linalg.inv(sequence.index_to_lps) @ grid.index_to_lps(index)
    turn = sitk.AffineTransform(to_index[:3, :3].ravel(), to_index[:3, 3])
    depth, step = sequence.slices, float(sequence.spacing_mm[2])
    size, origin = (grid.columns, grid.rows, depth), (0, 0, -step * (depth // 2))
    turned = sitk.Resample(volume, size, turn, sitk.sitkBSpline, origin, (1, 1, step))
    return sitk.GetArrayFromImage(turned[:, :, depth // 2])
