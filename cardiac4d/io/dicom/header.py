"""The files of an exam, loose or in zips, and each one's header, read at a bounded cost."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterable, MutableSequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.charset import default_encoding
from pydicom.filereader import read_dataset
from pydicom.tag import BaseTag, Tag

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import SourceImage
from cardiac4d.io.reading import (
    MAX_DEFLATED_BYTES,
    MAX_HEADER_BYTES,
    check_files,
    check_multiframe_size,
    check_unpacked,
    decoding,
    is_sidecar,
)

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
        paths += [Path(folder, name) for name in names if not is_sidecar(name)]
    return sorted(path for path in paths if path.is_file())


_MR = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
_STANDARD_ROOT = "1.2.840.10008."
_AFTER_SERIES, _FUNCTIONAL_GROUPS, _PIXEL_DATA = 0x00280000, 0x52009229, 0x7FE00010
_READS, _READS_A_FRAME = 200_000, 2000  # an element takes up to three


@dataclass(frozen=True, eq=False)
class Header:
    """pixels_at: where the element of the pixels starts in `body`, or None if there is none."""

    place: Place
    dataset: Dataset
    syntax: uid.UID
    is_mr: bool
    frames: int
    pixels_at: int | None


def read_header(files: Files, place: Place, tags: list[int] | None = None) -> Header | None:
    """None for a DICOMDIR or a file that is not DICOM. tags: the only elements to keep, which saves time."""
    with files.open(*place) as file:
        if not (opened := body(file)):
            return None
        meta, stream = opened
        if (stored_as := text(meta, Tag("MediaStorageSOPClassUID"))) == uid.MediaStorageDirectoryStorage:
            return None
        syntax = uid.UID(text(meta, Tag("TransferSyntaxUID")) or uid.ImplicitVRLittleEndian)
        reader = _Reader(stream, syntax, tags)
        dataset = reader.until(_AFTER_SERIES)
        if not _is_mr(dataset, text(dataset, Tag("SOPClassUID")) or stored_as):
            return Header(place, dataset, syntax, False, 0, None)
        dataset = reader.until(_FUNCTIONAL_GROUPS)
        frames = int(text(dataset, Tag("NumberOfFrames")) or 1)
        check_multiframe_size(frames, dataset.get("Rows") or 0, dataset.get("Columns") or 0)
        reader.metered.reads_left += _READS_A_FRAME * frames
        dataset = reader.until(_PIXEL_DATA)
        dataset.file_meta = FileMetaDataset(meta)
        at = stream.tell()
        has_pixels = stream.read(4) in (b"\xe0\x7f\x10\0", b"\x7f\xe0\0\x10")
        return Header(place, dataset, syntax, True, frames, at if has_pixels else None)


def read_headers(sources: Iterable[SourceImage]) -> list[Dataset]:
    """Each source's whole header, in order. The frames of one instance share theirs."""
    places = [(source.file, source.member) for source in sources]
    refusal = "The source DICOM files have been moved or changed since they were read: open the study again."
    with decoding(refusal), Files() as files:
        headers = {place: header.dataset for place in set(places) if (header := read_header(files, place))}
        return [headers[place] for place in places]


def body(file: BinaryIO) -> tuple[Dataset, BinaryIO] | None:
    """The file's meta information, and a stream that stands at its data set. None if it is not DICOM."""
    start = file.read(132)
    if start[128:] != b"DICM":
        if start[:4] == b"DICM":
            file.seek(4)
        elif len(start) == 132 and start[:2] in (b"\2\0", b"\x08\0") and start[3] == 0:  # one of the first elements
            file.seek(0)
        else:
            return None
    meta = read_dataset(cast(BinaryIO, _Metered(file)), False, True, stop_when=lambda tag, *_: tag.group != 2)
    if text(meta, Tag("TransferSyntaxUID")) != uid.DeflatedExplicitVRLittleEndian:
        return meta, file
    inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(MAX_DEFLATED_BYTES), MAX_DEFLATED_BYTES)
    if len(inflated) == MAX_DEFLATED_BYTES:
        raise Refusal(
            f"A DICOM file inflates past the limit of {MAX_DEFLATED_BYTES >> 20} MiB: export it uncompressed."
        )
    return meta, io.BytesIO(inflated)


def text(dataset: Dataset, tag: BaseTag) -> str:
    """A text element as stored, or "". pydicom's conversion is far slower, and logs the values that it dislikes."""
    element = dataset.get_item(tag, keep_deferred=True)
    return "" if element is None or not element.value else element.value.decode("latin-1").strip("\0 ")


def _is_mr(dataset: Dataset, sop_class: str) -> bool:
    """Some anonymisers replace even the class's UID. A maker's own classes hold raw data, which has no plane."""
    if sop_class.startswith(uid.SecondaryCaptureImageStorage):  # as converters and workstations save slices
        placed = all(text(dataset, Tag(keyword)) for keyword in ("ImagePositionPatient", "ImageOrientationPatient"))
        return placed and text(dataset, Tag("Modality")) in ("MR", "OT", "SC", "")
    if sop_class.startswith(_STANDARD_ROOT):
        return sop_class in _MR
    return text(dataset, Tag("Modality")) == "MR" and (not sop_class or "ImagePositionPatient" in dataset)


class _Reader:
    """Reads a data set in parts, so that each can be checked before the next."""

    def __init__(self, stream: BinaryIO, syntax: uid.UID, tags: list[int] | None) -> None:
        self.metered, self._tags = _Metered(stream), tags
        self._implicit, self._little = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
        self._characters: str | MutableSequence[str] = default_encoding
        self._elements: dict = {}

    def until(self, end: int) -> Dataset:
        """Everything before that tag."""
        part = read_dataset(
            cast(BinaryIO, self.metered),
            self._implicit,
            self._little,
            stop_when=lambda tag, *_: int(tag) >= end,
            parent_encoding=self._characters,
            specific_tags=self._tags,
            at_top_level=not self._elements,  # where pydicom finds the true form of the VRs, which is often misstated
        )
        if not self._elements:
            self._implicit, self._characters = bool(part.original_encoding[0]), part.original_character_set
        self._elements.update(part.items())
        dataset = Dataset(self._elements)
        dataset.set_original_encoding(self._implicit, self._little, self._characters)
        return dataset


class _Metered:
    """A stream that gives out. pydicom believes any length that it reads, and takes zeros for endless elements."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.tell = stream, stream.tell
        self._bytes_left, self.reads_left = MAX_HEADER_BYTES, _READS

    def read(self, size: int) -> bytes:
        self._bytes_left -= size
        self.reads_left -= 1
        if self._bytes_left < 0 or self.reads_left < 0:
            raise ValueError("the header does not end")
        return self._stream.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if offset > MAX_HEADER_BYTES:
            raise ValueError("the header does not end")
        return self._stream.seek(offset, whence)
