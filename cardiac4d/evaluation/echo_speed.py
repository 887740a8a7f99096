"""The echo mesh fit, radial slicing and SCOPE-Net, each timed beside the paper's way."""

import tempfile
import time
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import SimpleITK as sitk
import torch
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import WALL, RadialGrid
from cardiac4d.evaluation.scope import true_box
from cardiac4d.evaluation.timing import median_run, time_call, time_command
from cardiac4d.geometry.isosurface import flying_edges
from cardiac4d.io.feecho4d import read_case, write_case
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.angles import distinct_slices
from cardiac4d.radial.embedding import embed
from cardiac4d.radial.ghd.fit import fit_frame
from cardiac4d.radial.reconstruct import reconstruct
from cardiac4d.radial.scope.config import CONFIGS
from cardiac4d.radial.scope.network import ScopeNet
from cardiac4d.radial.scope.networks import EchoNetworks
from cardiac4d.radial.scope.segmenter import Segmenter
from cardiac4d.radial.slicing import slice_echo


def benchmark_slicing(voxels: int = 128, frames: int = 40, turns: int = 4, progress: Progress = no_progress) -> dict:
    """Wall-clock seconds for one volume and for `frames` of them, both by cubic interpolation on every core.

    Every turn costs the same and all of them take many minutes, so `turns` are timed and the total is scaled.
    Slicing includes the search for the starting angle, and makes finer images than the turned volumes hold.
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


_CUBE = 256
_TIMED_STEPS = 5  # of the paper's objective; every step does the same work


def benchmark_phantom(runs: int, progress: Progress = no_progress) -> dict:
    """On 40 frames of 37 slices of FeEcho4D's size, all drawn."""
    progress(0, "Making the phantom")
    with tempfile.TemporaryDirectory() as folder:
        write_case(echo_phantom(frames=40, pixels=256).case(), Path(folder))
        return benchmark_echo(Path(folder), runs, progress)


def benchmark_echo(folder: Path, runs: int, progress: Progress = no_progress) -> dict:
    """Medians over the runs, in seconds. Both baselines are given their easiest job: the wall alone, no files."""
    progress(0, "Timing echo")
    run = median_run(lambda: time_command("echo", folder), runs)
    fit_s = run.measurements["timings_s"]["fit"]

    case = read_case(folder)
    _, masks = reconstruct(case, {})
    progress(0.4, "Timing VTK")
    vtk_s = median(sum(_time_vtk(frame, case.grid) for frame in masks) for _ in range(runs))
    progress(0.8, "Timing the paper's objective")
    paper_s = _time_paper(masks[0], case.grid)
    return {
        "shape": masks.shape,
        "fit_s": fit_s,
        "echo_s": run.seconds,
        "echo_steps_s": run.measurements["timings_s"],
        "echo_peak_gb": run.peak_gb,
        "vtk_s": vtk_s,
        "paper_s_a_frame": paper_s,
        "fit_times_faster_than_vtk": vtk_s / fit_s,
        "fit_times_faster_than_paper": paper_s * case.frames / fit_s,
        "echo_over_vtk": run.seconds / vtk_s,
        "slicing": benchmark_slicing(progress=progress),
    }


def vtk_surface(voxels: np.ndarray) -> vtkPolyData:
    """Flying edges, and then windowed-sinc smoothing with VTK's defaults, on (z, y, x) zeros and ones."""
    smoothing = vtkWindowedSincPolyDataFilter()
    smoothing.SetInputData(flying_edges(voxels, 0.5))
    smoothing.Update()
    return smoothing.GetOutput()


def _time_vtk(masks: np.ndarray, grid: RadialGrid) -> float:
    """The cube spans the images. Filling it is not counted."""
    side_mm = max(grid.columns * grid.pixel_mm[0], grid.rows * grid.pixel_mm[1])
    places_mm = (np.arange(_CUBE) - _CUBE // 2) * side_mm / _CUBE
    voxels = embed((masks == WALL).view(np.uint8), grid, places_mm, places_mm)
    return time_call(lambda: vtk_surface(voxels)).seconds


def _time_paper(masks: np.ndarray, grid: RadialGrid) -> float:
    from cardiac4d.radial.ghd.reference import STEPS, descend

    drawn = np.ones(grid.slices, bool)
    cup, slices = fit_frame(masks, drawn, grid).cup, distinct_slices(drawn)
    descend(cup, masks[slices], slices, grid, 1)  # torch's first step loads much that later ones reuse
    return time_call(lambda: descend(cup, masks[slices], slices, grid, _TIMED_STEPS)).seconds * STEPS / _TIMED_STEPS


def benchmark_network(runs: int, device: str | None, progress: Progress = no_progress) -> dict:
    """On the phantom, at FeEcho4D's size. The paper-size network is untrained, which does not change its speed."""
    progress(0, "Making the phantom")
    case = echo_phantom(frames=2, voxels=64, pixels=256).case()
    assert case.masks is not None
    progress(0.5, "Timing a frame")
    segmenter = Segmenter(device=device)
    paper = EchoNetworks(ScopeNet(CONFIGS["paper"]), segmenter.networks.detector, device)
    boxes = torch.tensor(np.array([true_box(mask) for mask in case.masks[0]])).float()
    prompted = torch.ones(case.slices, dtype=torch.bool)
    one_pass = torch.from_numpy(case.images[0]), boxes, prompted, None, "thin", 1, 1
    works = {
        "compact_pass_s": lambda: segmenter.networks.outline(*one_pass),
        "whole_frame_s": lambda: segmenter.frame(case.images[0]),
        "paper_pass_s": lambda: paper.outline(*one_pass),
    }
    with torch.inference_mode():
        segmenter.frame(case.images[1])  # the first passes are slow
        times = {name: median_run(partial(time_call, work), runs).seconds for name, work in works.items()}
    return {
        "device": segmenter.networks.device.description,
        "threads": torch.get_num_threads(),
        **times,
        "paper_pass_over_whole_frame": times["paper_pass_s"] / times["whole_frame_s"],
    }
