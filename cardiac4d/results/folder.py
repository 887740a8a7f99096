"""Putting results into a folder: whole or not at all, and never over a file of the user's."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cardiac4d.core.errors import Refusal
from cardiac4d.results.layout import MANIFEST, MASKS, MEASUREMENTS, MESHES, PREVIOUS, RESULT_PATTERNS
from cardiac4d.results.manifest import own_files, read_manifest, write_manifest

_STAGING_PREFIX = ".cardiac4d-unfinished-"


@contextmanager
def results_folder(out: Path) -> Iterator[Path]:
    """Yield an empty folder to write in, whose files move into `out` if the block ends well.

    Results already in `out` wait in its `previous-results` meanwhile. They stay there if the block fails or the
    process is killed, so that they are neither lost nor taken for the new study's.
    """
    _need_folders([out, out / MESHES, out / MASKS, out / PREVIOUS])
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    set_results_aside(out)
    for left_by_a_kill in out.glob(f"{_STAGING_PREFIX}*"):
        shutil.rmtree(left_by_a_kill)
    staging = out / f"{_STAGING_PREFIX}{uuid.uuid4().hex[:8]}"
    try:
        staging.mkdir(parents=True)
        yield staging
        _publish(staging, out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        _remove_if_empty(made)


def set_results_aside(out: Path) -> None:
    """Move the results in `out`, if it has any, to its `previous-results`."""
    names, previous = own_files(out), out / PREVIOUS
    lookalikes = {path for pattern in RESULT_PATTERNS for path in out.glob(pattern)}
    _refuse_to_replace(lookalikes - {out / name for name in names})
    if names:
        _delete_results(previous)
    if (out / MANIFEST).exists() and not (previous / MANIFEST).exists():
        # The manifest goes last, so that the next run finishes a move that was cut short.
        names = [*_measurements_first(names), MANIFEST]
        _refuse_to_replace(previous / name for name in names)
        _move(names, out, previous)
    (out / MANIFEST).unlink(missing_ok=True)


def _publish(staging: Path, out: Path) -> None:
    write_manifest(staging)
    # The manifest goes first, so that the next run knows the files of a move that was cut short.
    names = [MANIFEST, *reversed(_measurements_first(read_manifest(staging)))]
    _refuse_to_replace(out / name for name in names)
    _need_folders({out / parent for name in names for parent in Path(name).parents})
    _move(names, staging, out)
    _delete_results(out / PREVIOUS)


def _measurements_first(names: Iterable[str]) -> list[str]:
    """measurements.json marks a result as whole, so it is the first file to leave and the last to arrive."""
    return sorted(names, key=lambda name: name != MEASUREMENTS)


def _need_folders(paths: Iterable[Path]) -> None:
    for path in sorted(paths):
        if path.is_file():
            raise Refusal(f"{path} is a file where the results need a folder; move it, or choose another folder.")


def _refuse_to_replace(paths: Iterable[Path]) -> None:
    for path in sorted(paths):
        if path.exists() or path.is_symlink():
            raise Refusal(f"{path} was made or changed outside Cardiac4D; move it, or choose another results folder.")


def _move(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)
    _remove_if_empty({source / parent for name in names for parent in Path(name).parents[:-1]})


def _delete_results(folder: Path) -> None:
    names = [*_measurements_first(own_files(folder)), MANIFEST]
    for name in names:
        (folder / name).unlink(missing_ok=True)
    _remove_if_empty({folder / parent for name in names for parent in Path(name).parents})


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):  # the deepest first
        with suppress(OSError):
            folder.rmdir()
