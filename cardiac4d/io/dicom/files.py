"""The files of an exam, loose or in zip archives. Nothing is unpacked onto the disk."""

import io
import os
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from cardiac4d.core.errors import Refusal
from cardiac4d.io.limits import check_files, check_unpacked
from cardiac4d.io.reading import decoding

# A file and, where that is a zip, the name within it.
Place = tuple[Path, str | None]


class Files(ExitStack):
    """Opens places, and keeps each archive open until its own end: a zip's index takes long to read."""

    def __init__(self) -> None:
        super().__init__()
        self._archives: dict[Path, zipfile.ZipFile] = {}

    def open(self, path: Path, member: str | None) -> BinaryIO:
        if member is None:
            return path.open("rb")
        # pydicom often steps back a few bytes, and a member alone would unpack again from its start to do so.
        return io.BufferedReader(self._archive(path).open(member), 2**15)  # type: ignore[type-var]

    def members(self, paths: Iterable[Path]) -> list[Place]:
        """What these archives hold, within the limits."""
        entries: list[tuple[Path, zipfile.ZipInfo]] = []
        for path in paths:
            entries += [(path, entry) for entry in self._archive(path).infolist() if not entry.is_dir()]
            check_files(len(entries))
        check_unpacked(sum(entry.file_size for _, entry in entries))
        if any(entry.flag_bits & 1 for _, entry in entries):
            raise Refusal("The zip archive has a password: unpack it, and give the folder.")
        # Python unpacks the other methods without any bound on memory, or not at all.
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for _, entry in entries):
            raise Refusal("The zip archive is not packed by the usual method, Deflate: unpack it, and give the folder.")
        return sorted({(path, entry.filename) for path, entry in entries})

    def _archive(self, path: Path) -> zipfile.ZipFile:
        if path not in self._archives:
            with decoding("The zip archive is damaged or cut short: copy or download it again."):
                self._archives[path] = self.enter_context(zipfile.ZipFile(path))
        return self._archives[path]


def files_in(source: Path | Iterable[Path]) -> list[Path]:
    """A folder's files at every depth. A DICOMDIR stands for its folder, since exports often leave it out of date."""
    if not isinstance(source, Path):
        paths = sorted({Path(path).absolute() for path in source})
        check_files(len(paths))
        return paths
    source = source.absolute()
    if source.is_file() and source.stem.upper() != "DICOMDIR":
        return [source]
    paths = []
    for folder, _, names in os.walk(source.parent if source.is_file() else source):
        check_files(len(paths) + len(names))
        paths += [Path(folder, name) for name in names]
    return sorted(path for path in paths if path.is_file())
