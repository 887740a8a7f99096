"""Every feature timed as a command and from Python, on a small and a large phantom of each kind."""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shutil import copy, make_archive, rmtree
from typing import Any

import numpy as np
import torch

from cardiac4d.api import Result, analyse_cmr, analyse_echo, load_result
from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.evaluation.timing import Timing, command_line, median_run, time_call, time_command, time_process
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.echo import read_echo
from cardiac4d.io.feecho4d import IMAGES, write_case
from cardiac4d.io.nifti import write_nifti
from cardiac4d.io.study import read_study
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.scope.networks import EchoNetworks
from cardiac4d.radial.scope.segment_folder import run_segment
from cardiac4d.radial.slicing import slice_echo
from cardiac4d.results.export import FORMATS, write_exports
from cardiac4d.results.layout import REPORT, SCENE
from cardiac4d.results.report.page import write_report
from cardiac4d.results.scene_writer import SceneWriter
from cardiac4d.tetheart.tracker import shared_tracker

Row = tuple[str, dict[str, float | None]]  # a feature, and any of `command_s`, `peak_gb` and `python_s`


@dataclass(frozen=True)
class PhantomSize:
    """Of both phantoms. slices, pixels: the cine's, along a side. voxels: along a side of the echo."""

    frames: int
    slices: int
    pixels: int
    voxels: int


SIZES = {"small": PhantomSize(10, 9, 128, 64), "large": PhantomSize(40, 14, 320, 128)}
_SEED = 9
_SHORT_S = 2
_FIELD_MM, _STACK_MM = 300, 112
_DRAWN_SLICES = np.array([0, 9, 18, 27])


def benchmark_features(
    runs: int, device: str | None, progress: Progress = no_progress, sizes: Mapping[str, PhantomSize] = SIZES
) -> dict[str, dict[str, dict]]:
    """By feature and then by size. Python's times are of a process that has already loaded all that it needs."""
    table: dict[str, dict[str, dict]] = defaultdict(dict)
    for done, (name, size) in enumerate(sizes.items()):
        with tempfile.TemporaryDirectory() as folder:
            timer = _Timer(Path(folder), runs, device)
            for part in (timer.start_up(), timer.mri(size), timer.echo(size)):
                for feature, figures in part:
                    progress(done / len(sizes), f"Timed {feature}")
                    table[feature][name] = figures
    return table


@dataclass(frozen=True)
class _Timer:
    folder: Path
    runs: int
    device: str | None

    def start_up(self) -> Iterator[Row]:
        yield self._row("--help", partial(time_process, command_line("--help")))
        importing = [sys.executable, "-c", "from cardiac4d import analyse_cmr"]
        yield self._row("importing the API", partial(time_process, importing))

    def mri(self, size: PhantomSize) -> Iterator[Row]:
        phantom = cmr_phantom(
            frames=size.frames,
            slices=size.slices,
            size=(size.pixels, size.pixels),
            pixel_mm=_FIELD_MM / size.pixels,
            slice_mm=_STACK_MM / size.slices,
            ef_percent=48,
            turn_degrees=70,
            seed=_SEED,
        )
        dicom, nifti = self.folder / "dicom", self.folder / "cine.nii.gz"
        write_dicom(phantom.sequence, dicom)
        write_nifti(phantom.sequence, nifti)
        for form, path in {"DICOM": dicom, "zip": Path(make_archive(str(dicom), "zip", dicom)), "NIfTI": nifti}.items():
            yield self._reading(form, path)

        networks = dict(shared_tracker(None, self.device).model.named_children())
        yield from self._analysis("cmr --slices 1", ("cmr", dicom, "--slices", 1), partial(analyse_cmr, slices=1))
        yield from self._analysis("cmr", ("cmr", dicom), analyse_cmr, networks)

        results, out = self.folder / "results", self._new_folder
        yield self._row("load_result", call=lambda: load_result(results))
        result = load_result(results)
        result = replace(result, views=(replace(result.views[0], images=read_cine(dicom)),))  # with its DICOM files
        yield self._row("report", call=lambda: write_report(out() / REPORT, result))
        yield self._row("scene", call=lambda: SceneWriter().write(out() / SCENE, result))
        for key in FORMATS:
            yield self._row(f"--{key}", call=lambda key=key: write_exports([key], out(), result))

    def echo(self, size: PhantomSize) -> Iterator[Row]:
        phantom = echo_phantom(frames=size.frames, voxels=size.voxels, pixels=2 * size.voxels, length_mm=19, seed=_SEED)
        volume, drawn, sparse = (self.folder / name for name in ("echo.nii", "drawn", "sparse"))
        case = phantom.case()
        write_nifti(phantom.sequence, volume)
        write_case(case, drawn)
        few = np.zeros_like(case.drawn)
        few[np.ix_(np.array([case.ed_frame, case.es_frame]), _DRAWN_SLICES)] = True
        write_case(replace(case, drawn=few), sparse)
        images = self._new_folder()
        for path in (drawn / IMAGES).glob("*time001.png"):
            copy(path, images)
        yield self._reading("radial case", drawn)

        def cut() -> None:
            write_case(slice_echo(read_echo(volume)), self._new_folder())

        def segment() -> None:
            run_segment(images, self._new_folder(), device=self.device)

        yield self._row("segment, one frame", partial(time_command, "segment", images, device=self.device), segment)
        yield self._row("slice, finding the axis", partial(time_command, "slice", volume), cut)
        yield from self._analysis("echo, all drawn", ("echo", drawn), analyse_echo, {})
        yield from self._analysis("echo, 8 slices drawn", ("echo", sparse), analyse_echo, {})
        loaded = EchoNetworks.load(None, self.device)  # only the last that were loaded are shared
        networks = {"detector": loaded.detector, "SCOPE-Net": loaded.scope}
        yield from self._analysis("echo, from a volume", ("echo", volume), analyse_echo, networks)

    def _reading(self, form: str, path: Path) -> Row:
        return self._row(f"info, {form}", partial(time_process, command_line("info", path)), lambda: read_study(path))

    def _row(self, name: str, command: Callable[[], Timing] | None = None, call: Callable | None = None) -> Row:
        figures: dict[str, float | None] = {}
        if command:
            run = median_run(command, self.runs)
            figures |= {"command_s": run.seconds, "peak_gb": run.peak_gb}
        if call:
            figures["python_s"] = self._warm(partial(time_call, call)).seconds
        return name, figures

    def _analysis(
        self,
        name: str,
        arguments: tuple[str, Path, *tuple[object, ...]],
        analyse: Callable[..., Result],
        networks: Mapping[str, torch.nn.Module] | None = None,
    ) -> Iterator[Row]:
        """With `networks`, a row for each step and each of them too. Leaves its files in the folder `results`."""
        results = self.folder / "results"

        def call() -> Timing:
            rmtree(results, ignore_errors=True)
            with _network_seconds(networks or {}) as network_s:
                run = time_call(lambda: analyse(arguments[1], results, device=self.device))
            return replace(run, measurements={"timings_s": load_result(results).provenance.timings_s | network_s})

        command = median_run(lambda: time_command(*arguments, device=self.device), self.runs)
        python = self._warm(call)
        yield name, {"command_s": command.seconds, "peak_gb": command.peak_gb, "python_s": python.seconds}
        if networks is not None:
            for step, seconds in python.measurements["timings_s"].items():
                yield f"{name}: {step}", {"command_s": command.measurements["timings_s"].get(step), "python_s": seconds}

    def _warm(self, timed: Callable[[], Timing]) -> Timing:
        """A short call is made again, since what its first run loads could be most of its time."""
        first = timed()
        return first if first.seconds > _SHORT_S and self.runs == 1 else median_run(timed, self.runs)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))


@contextmanager
def _network_seconds(networks: Mapping[str, torch.nn.Module]) -> Iterator[dict[str, float]]:
    """The time that each network which ran has spent in its passes."""
    seconds: dict[str, float] = defaultdict(float)

    def clock(name: str, sign: int, *_: Any) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds[f"network {name}"] += sign * time.perf_counter()

    with ExitStack() as hooks:
        for name, network in networks.items():
            hooks.enter_context(network.register_forward_pre_hook(partial(clock, name, -1)))
            hooks.enter_context(network.register_forward_hook(partial(clock, name, 1)))
        yield seconds
