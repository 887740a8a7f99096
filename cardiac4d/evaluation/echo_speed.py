"""The mesh fit and the whole `echo` process, timed beside VTK's surfaces and the paper's own objective."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.core.radial_case import WALL, RadialGrid
from cardiac4d.evaluation.command import median_run, time_call, time_command
from cardiac4d.evaluation.metrics import flying_edges
from cardiac4d.evaluation.slicing_speed import benchmark_slicing
from cardiac4d.io.feecho4d import read_case, write_case
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.angles import distinct_slices
from cardiac4d.radial.embedding import embed
from cardiac4d.radial.ghd.fit import fit_frame
from cardiac4d.radial.reconstruct import reconstruct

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
    """The cube spans the pictures. Filling it is not counted."""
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
