"""What a study's results were made from, by which a later batch knows whether they still stand."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cardiac4d.core.errors import Refusal
from cardiac4d.results.layout import FORMAT_VERSION, MANIFEST, MEASUREMENTS
from cardiac4d.results.manifest import own_files, read_manifest
from cardiac4d.results.read import read_results

_RECEIPT = ".cardiac4d-batch.json"
_DATA_FILE = re.compile(rb"^ *(?:ElementDataFile *=|data ?file:)(.*)", re.MULTILINE)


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
