"""The ending that `cmr`, `echo` and `live` share: measure the heart, check it, and write the result."""

import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.measurements import NO_CHOICES, Choices, Measurements
from cardiac4d.core.progress import Progress, no_progress, timed
from cardiac4d.core.result import Provenance, Result, View
from cardiac4d.measurements.checks.review import review
from cardiac4d.measurements.measure import measure
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import MEASUREMENTS, VOLUMES
from cardiac4d.results.manifest import own_files, read_manifest
from cardiac4d.results.scene_writer import SceneWriter, scene_writer
from cardiac4d.results.write import write_results, write_truth

Check = Callable[[BeatingHeart, Measurements, Sequence[View]], Measurements]


@dataclass(frozen=True)
class Output:
    """folder: an empty one. exports: keys of `export.FORMATS`. truth: a phantom's, to write beside the measured."""

    folder: Path
    scene: SceneWriter | None = None
    exports: Collection[str] = ()
    truth: Measurements | None = None


@contextmanager
def open_output(
    out: Path | None,
    inputs: Iterable[object],
    scene: bool | SceneWriter,
    exports: Collection[str],
    truth: Measurements | None,
) -> Iterator[Output | None]:
    """Where `finish` is to write, if anywhere. The files move into `out` when the block ends well.

    inputs: those that are paths must exist, so that a mistyped one moves nothing in `out`.
    """
    for path in inputs:
        if isinstance(path, Path) and not path.exists():
            raise Refusal(f"{path} does not exist: check the path.")
    if out is None:
        if exports:
            raise Refusal("Exports are files, and there is no folder for them; give `out`.")
        yield None
        return
    spare_written_images(out)
    with results_folder(out) as folder, scene_writer(scene) as writer:
        yield Output(folder, writer, exports, truth)


def finish(
    views: Sequence[View],
    heart: BeatingHeart,
    provenance: Provenance,
    output: Output | None,
    *,
    choices: Choices = NO_CHOICES,
    edits: tuple[str, ...] = (),
    attachments: dict[str, bytes] | None = None,
    check: Check = review,
    progress: Progress = no_progress,
) -> Result:
    """The patient's size and the length of the beat are those that the first view states."""
    progress(0.8, "Measuring")
    images = views[0].images
    with timed(provenance.timings_s, "measure"):
        measurements = measure(heart, choices, header_size=(images.height_cm, images.weight_kg), beat_ms=images.beat_ms)
        measurements = check(heart, measurements, views)
    result = Result(tuple(views), heart, measurements, provenance, edits, attachments or {})
    if output is None:
        return result

    progress(0.85, "Writing the results")
    if output.truth:
        write_truth(output.folder, measurements, output.truth)
    return write_results(result, output.folder, scene=output.scene, exports=output.exports)


def input_checksum(*arrays: np.ndarray) -> int:
    """For `Provenance.input_crc32`."""
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


def spare_written_images(out: Path) -> None:
    """What `demo` wrote has a manifest too, so it would be set aside as if it were an earlier result."""
    if {MEASUREMENTS, VOLUMES}.isdisjoint(read_manifest(out)) and own_files(out):
        raise Refusal(f"{out} holds images that results would replace; give another folder, such as {out / 'results'}.")
