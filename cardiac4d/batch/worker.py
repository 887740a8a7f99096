"""One study on a worker, and the receipt by which a later batch knows whether its results still stand."""

import hashlib
import json
import math
import os
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.batch.find import CohortStudy
from cardiac4d.core import __version__
from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.resources import weights_path
from cardiac4d.io.feecho4d import is_case
from cardiac4d.io.study import is_echo, read_study
from cardiac4d.results.export import check_exports
from cardiac4d.results.folder import locked, set_results_aside
from cardiac4d.results.layout import COHORT, FORMAT_VERSION, MANIFEST, MEASUREMENTS
from cardiac4d.results.manifest import own_files, read_manifest
from cardiac4d.results.read import read_results
from cardiac4d.results.scene_writer import SceneWriter

if TYPE_CHECKING:
    from cardiac4d.tetheart.tracker import Tracker

_RECEIPT = ".cardiac4d-batch.json"
_DATA_FILE = re.compile(rb"^ *(?:ElementDataFile *=|data ?file:)(.*)", re.MULTILINE)

_ONE_AT_A_TIME = threading.Lock()  # a worker's threads share its networks and Slicer's libraries


@dataclass(frozen=True)
class BatchSettings:
    """slices, refine, weights: as for `run_cmr`. ignore_masks: as for `run_echo`."""

    slices: int | None = None
    refine: bool = True
    weights: Path | None = None
    ignore_masks: bool = False
    exports: frozenset[str] = frozenset()
    device: str | None = None


@dataclass(frozen=True)
class StudyOutcome:
    """reason: why there are no numbers, if there are none. resumed: the results were there already."""

    reason: str = ""
    numbers: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    estimates: tuple[str, ...] = ()
    resumed: bool = False


def analyse(study: CohortStudy, out: Path, settings: BatchSettings) -> StudyOutcome:
    """Never raises, because Dask would log the study's path, which may name the patient."""
    try:
        with _ONE_AT_A_TIME:
            return _analyse(study.path, out / study.name, settings)
    except Refusal as refusal:
        return StudyOutcome(str(refusal))
    except Exception as error:
        return StudyOutcome(f"The analysis failed ({type(error).__name__}: {error}); run this study alone to see more.")


def _analyse(path: Path, out: Path, settings: BatchSettings) -> StudyOutcome:
    if not (out.parent / COHORT).exists():
        raise Refusal("A worker cannot see the results folder; put it on a disk that the cluster shares.")
    spare_edited_results(out)
    try:
        origin = _origin(path, settings)
    except OSError as error:
        _set_aside(out)
        raise Refusal(f"The input cannot be read ({error.strerror}); check its path and permissions.") from error
    resumed = still_stands(out, origin)
    if not resumed:
        _set_aside(out)  # before reading, which may fail
        _run(path, out, settings)
        write_receipt(out, origin)
    measurements = read_results(out)[1]
    numbers = {"ed_frame": measurements.ed_frame, "es_frame": measurements.es_frame}
    rows = measurements.rows()
    values, estimates = {row.key: float(row.value) for row in rows}, tuple(row.key for row in rows if row.estimate)
    for row in rows:
        if row.interval:
            values[f"{row.key}.low"], values[f"{row.key}.high"] = row.interval
    for name, by_segment in measurements.by_segment().items():
        values |= {f"segment_{n}.{name}": float(one) for n, one in enumerate(by_segment, 1) if math.isfinite(one)}
    return StudyOutcome("", numbers | values, tuple(map(str, measurements.warnings)), estimates, resumed)


def _set_aside(out: Path) -> None:
    with locked(out):
        set_results_aside(out)


def _origin(path: Path, settings: BatchSettings) -> dict:
    """All that bears on the results. The device does not."""
    options = vars(settings) | {"exports": sorted(settings.exports), "weights": _weights_digest(settings.weights)}
    del options["device"]
    return {"cardiac4d": __version__, **options, "input": input_digest(path)}


def _weights_digest(weights: Path | None) -> str:
    shipped = weights_path("tetheart").parent
    return digest(sorted(shipped.glob("*.safetensors")), shipped) + (
        digest([weights], weights.parent) if weights else ""
    )


def _run(path: Path, out: Path, settings: BatchSettings) -> None:
    import torch
    from distributed import get_worker

    from cardiac4d.cmr import run_cmr
    from cardiac4d.echo import NO_DICOM, read_radial, run_echo

    # Never more than Dask allows it: by default each worker claims every core, and they would wait on each other.
    torch.set_num_threads(min(torch.get_num_threads(), get_worker().state.nthreads))
    study = read_radial(path, settings.ignore_masks) if is_case(path) else read_study(path)
    cine = study if isinstance(study, ImageSequence) and not is_echo(study) else None
    exports, notes = settings.exports, tuple[str, ...]()
    try:
        if cine is None and "dicom" in exports:
            raise Refusal(NO_DICOM)
        check_exports(exports & {"dicom"}, cine)
    except Refusal as refusal:  # a cohort may mix formats
        exports, notes = exports - {"dicom"}, (f"No DICOM files were written. {refusal}",)

    # Without slicer-core, a warning about the scene in every row would hide those about the numbers.
    shared: dict = {"exports": exports, "scene": SceneWriter() if find_spec("slicer") else False}
    if cine is None:
        study = replace(study, warnings=(*study.warnings, *notes))
        run_echo(study, out, device=settings.device, **shared)
    else:
        tracker = _tracker(settings.weights, settings.device, _weights_digest(settings.weights))
        cine = replace(cine, warnings=(*cine.warnings, *notes))
        run_cmr(cine, out, slices=settings.slices, refine=settings.refine, tracker=tracker, **shared)


@lru_cache(maxsize=1)
def _tracker(weights: Path | None, device: str | None, weights_digest: str) -> "Tracker":
    """A cluster outlives a batch, so the weights' file may have changed since they were loaded."""
    from cardiac4d.tetheart.tracker import shared_tracker

    shared_tracker.cache_clear()
    return shared_tracker(weights, device)


def input_digest(path: Path) -> str:
    """Of the contents, since a copy changes the dates and an archive may hide a change."""
    if path.is_dir():
        return digest(sorted(_files_under(path)), path)
    if path.suffix.lower() in (".mhd", ".nhdr"):  # a header, whose voxels are in a file that it names
        named = [path.parent / os.fsdecode(name.strip()) for name in _DATA_FILE.findall(path.read_bytes())]
        return digest(filter(Path.is_file, (path, *named)), path.parent)
    return digest([path], path.parent)


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Through links too, as a case's `mask` may be one."""
    if folder.resolve() not in above:
        for path in folder.glob("[!.]*"):
            if path.is_file():
                yield path
            else:
                yield from _files_under(path, (*above, folder.resolve()))


def digest(files: Iterable[Path], folder: Path) -> str:
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            total.update(os.fsencode(os.path.relpath(path, folder)) + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def write_receipt(out: Path, origin: dict) -> None:
    (out / _RECEIPT).write_text(_receipt(out, origin), encoding="utf-8")


def still_stands(out: Path, origin: dict) -> bool:
    """Whether `out` holds whole results that a batch made from this origin."""
    try:
        if (out / _RECEIPT).read_text(encoding="utf-8", errors="replace") != _receipt(out, origin):
            return False
        read_results(out)
        return all((out / name).exists() for name in read_manifest(out))
    except Exception:  # whatever cannot be read back is made again
        return False


def spare_edited_results(out: Path) -> None:
    """Refuse to replace the user's edits, which a batch cannot make again."""
    if MEASUREMENTS in own_files(out) and json.loads((out / MEASUREMENTS).read_bytes()).get("edits"):
        receipt = out / _RECEIPT
        if not (receipt.exists() and digest([out / MANIFEST], out).encode() in receipt.read_bytes()):
            raise Refusal("The results were edited outside the batch, and are kept; move them to run the study again.")


def _receipt(out: Path, origin: dict) -> str:
    """With the manifest's digest, so that it does not vouch for what another command puts there later."""
    return json.dumps({"format_version": FORMAT_VERSION, **origin, "results": digest([out / MANIFEST], out)}, indent=2)
