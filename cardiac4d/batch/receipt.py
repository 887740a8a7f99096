"""What a study's results were made from, by which a later batch knows whether they still stand."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from cardiac4d.results.layout import FORMAT_VERSION, MANIFEST
from cardiac4d.results.manifest import read_manifest
from cardiac4d.results.read import read_results

_RECEIPT = ".cardiac4d-batch.json"


def input_digest(path: Path) -> str:
    """Of the contents, since a copy changes the dates and an archive may hide a change."""
    if path.is_dir():
        files = [file for file in path.rglob("[!.]*") if file.is_file()]
        return digest(sorted(files), path)
    if path.suffix.lower() in (".mhd", ".nhdr"):  # a header, whose voxels are in files that it names
        header = path.read_text("latin-1")
        stems = (path.stem, *(line.split()[-1] for line in header.splitlines() if line.strip()))
        beside = [file for file in path.parent.iterdir() if file.name.startswith(path.stem) or file.name in stems]
        return digest(sorted(file for file in beside if file.is_file()), path.parent)
    return digest([path], path.parent)


def digest(files: Iterable[Path], folder: Path) -> str:
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            total.update(bytes(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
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


def _receipt(out: Path, origin: dict) -> str:
    """With the manifest's digest, so that it does not vouch for what another command puts there later."""
    return json.dumps({"format_version": FORMAT_VERSION, **origin, "results": digest([out / MANIFEST], out)}, indent=2)
