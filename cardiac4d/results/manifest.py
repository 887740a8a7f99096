"""The list of the files that Cardiac4D wrote in a folder, by which it tells them from the user's."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

from cardiac4d.core.errors import Refusal
from cardiac4d.io.reading import is_sidecar
from cardiac4d.results.layout import FORMAT_VERSION, MANIFEST


def write_manifest(folder: Path) -> None:
    """List every file that is in the folder now."""
    (folder / MANIFEST).unlink(missing_ok=True)
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and not is_sidecar(path))
    write_listing(folder, {path.relative_to(folder).as_posix(): _checksum(path) for path in paths})


def write_listing(folder: Path, files: Mapping[str, int | None]) -> None:
    """files: checksums by path within the folder; None for a file that is still growing."""
    document = {"format_version": FORMAT_VERSION, "crc32": files}
    (folder / MANIFEST).write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, int | None]:
    """Checksums by path within the folder; none where there is no manifest."""
    path = folder / MANIFEST
    if not path.exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        version, files = document["format_version"], dict(document["crc32"])
    except (ValueError, KeyError, TypeError):
        raise Refusal(f"{path} is damaged or was not written by Cardiac4D; choose another folder.") from None
    if version != FORMAT_VERSION:
        raise Refusal(f"The results in {folder} are in format {version}; update Cardiac4D, or choose another folder.")
    return {name: checksum for name, checksum in files.items() if not is_sidecar(name)}


def own_files(folder: Path) -> list[str]:
    """The files that are still as Cardiac4D wrote them."""
    return [name for name, checksum in read_manifest(folder).items() if is_intact(folder, name, checksum)]


def is_intact(folder: Path, name: str, checksum: int | None) -> bool:
    path = folder / name
    # A folder may come from someone else, so its manifest has no say over anything outside it.
    inside = path.is_file() and path.resolve().is_relative_to(folder.resolve())
    return inside and checksum in (None, _checksum(path))


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(2**20):  # a scene can be hundreds of megabytes
            checksum = zlib.crc32(piece, checksum)
    return checksum
