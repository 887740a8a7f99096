"""Ultrasound DICOM. Every maker keeps its volumes in its own way; Philips QLAB's and GE Kretz's are known."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import cast

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset
from pydicom.tag import BaseTag, Tag

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.dicom.header import body, files_in, text
from cardiac4d.io.reading import check_size, check_unpacked, decoding

_KRETZ, _PIXELS, _MODALITY = Tag(0x7FE11101), Tag("PixelData"), Tag("Modality")
_DAMAGED = "The DICOM file is damaged or cut short: copy or export it again."
_REMEDIES = {
    "philips": "open it in QLAB, and save it as Cartesian DICOM (3DDCM)",
    "kretz": "export it again from the Voluson with its raw volume, uncompressed, and keep private tags",
    "ge": "from a Voluson, export the raw volume uncompressed and keep private tags; from a Vivid, convert it to NRRD "
    "with SlicerHeart's Image3dAPI reader",
}
_REMEDY = "convert it to NIfTI or NRRD with the maker's software, or with SlicerHeart's Image3dAPI reader"


def dicom_modalities(path: Path) -> set[str]:
    """Of a file, or of a folder's files as far as its first MR image, since an MR exam has thousands."""
    modalities = set()
    for _, header in _headers(path):
        modalities.add(_modality(header))
        if "MR" in modalities:
            break
    return modalities


def holds_volume(path: Path) -> bool:
    """Whether this file is a QLAB export or has a Kretz volume in it."""
    return _has_volume(_header(path) or Dataset())


def read_ultrasound_dicom(path: Path) -> ImageSequence | None:
    """path: a file, or a folder with one such volume among its files. None where there is no DICOM."""
    headers = dict(_headers(path))
    volumes = [file for file, header in headers.items() if _has_volume(header)]
    if len(volumes) > 1:
        raise Refusal(f"The folder holds {len(volumes)} ultrasound volumes: give the file of one of them.")
    if not volumes:
        if headers:
            raise Refusal(_why_not(list(headers.values())))
        return None
    file, header = volumes[0], headers[volumes[0]]
    with decoding(_DAMAGED):
        if _KRETZ not in header:
            if _PIXELS not in header:
                raise ValueError("the file ends early")
            return _parse_qlab(header, lambda: _value(file, header, _PIXELS))
        from cardiac4d.io.kretz import parse_kretz  # which brings scipy

        return parse_kretz(_value(file, header, _KRETZ))


def _headers(path: Path) -> Iterator[tuple[Path, Dataset]]:
    return ((file, header) for file in files_in(path) if (header := _header(file)) is not None)


def _header(path: Path) -> Dataset | None:
    """None if it is not DICOM, and empty if it is damaged. Large values stay on the disk.

    The reader of MR headers would stop at the pixels, and give up on the private volumes that can lie before them.
    """
    with suppress(Refusal), decoding(_DAMAGED), path.open("rb") as file:
        if not (opened := body(file)):
            return None
        meta, stream = opened
        syntax = text(meta, Tag("TransferSyntaxUID"))

        def read_through(last: BaseTag, implicit: bool) -> Dataset:
            return read_dataset(
                stream,
                implicit,
                syntax != uid.ExplicitVRBigEndian,
                stop_when=lambda tag, *_: not 0 < int(tag) <= last,  # zeros would be taken for endless elements
                defer_size=1024,
            )

        start = stream.tell()
        header = read_through(_MODALITY, syntax in ("", uid.ImplicitVRLittleEndian))
        if text(header, _MODALITY) not in ("MR", "CT"):  # which come in thousands
            stream.seek(start)
            header = read_through(_KRETZ, bool(header.original_encoding[0]))
        header.file_meta = FileMetaDataset(meta)
        _modality(header), _maker(header)  # so that whatever fails, fails here
        return header
    return Dataset()


def _value(path: Path, header: Dataset, tag: BaseTag) -> bytearray:
    element = cast(RawDataElement, header.get_item(tag, keep_deferred=True))
    with path.open("rb") as file:
        _, stream = cast(tuple[Dataset, BufferedIOBase], body(file))
        if element.value_tell + element.length > stream.seek(0, 2):
            raise ValueError("the file ends early")
        check_unpacked(element.length)
        stream.seek(element.value_tell)
        stream.readinto(value := bytearray(element.length))
    return value


def _has_volume(header: Dataset) -> bool:
    meta = getattr(header, "file_meta", Dataset())
    classes = text(header, Tag("SOPClassUID")), text(meta, Tag("MediaStorageSOPClassUID"))
    return _KRETZ in header or _QLAB_SOP_CLASS in classes or (_QLAB_SLICES in header and _QLAB_SLICE_CM in header)


def _modality(header: Dataset) -> str:
    return "US" if _has_volume(header) else text(header, _MODALITY)


def _maker(header: Dataset) -> str:
    return text(header, Tag("Manufacturer")).lower()


def _why_not(headers: list[Dataset]) -> str:
    for header in headers:
        if _modality(header) == "US" and _PIXELS in header:
            remedy = next((remedy for name, remedy in _REMEDIES.items() if _maker(header).startswith(name)), _REMEDY)
            return f"This ultrasound DICOM holds only 2D images, or a volume in its maker's private format: {remedy}."
    if any(_modality(header) not in ("", "US") for header in headers):
        return "This DICOM is not ultrasound: give a 3D or 4D echo or, for a cine MRI, use `cardiac4d cmr` or TetHeart."
    return _DAMAGED


_QLAB_SOP_CLASS = "1.2.840.113543.6.6.1.3.10002"
_QLAB_SLICES, _QLAB_SLICE_CM = 0x30011001, 0x30011003

_CENTIMETRES = 3  # DICOM's code for the unit
_FRAME_RANGE_MS = (1, 500)


def _parse_qlab(dataset: Dataset, read_pixels: Callable[[], bytearray]) -> ImageSequence:
    """Each frame of a Cartesian export is a whole volume.

    It has no patient geometry: columns, rows and slices run along R, A and S, as in SlicerHeart."""
    if not all(tag in dataset and dataset[tag].value for tag in (_QLAB_SLICES, _QLAB_SLICE_CM)):
        raise Refusal(
            "The QLAB export has lost its private tags (3001,1001) and (3001,1003), which hold the number of slices "
            "and their spacing: export it again, and keep private tags when you anonymise it."
        )
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.BitsAllocated != 8 or _is_compressed(dataset):
        raise Refusal("The QLAB export is compressed or not 8-bit grey: give the file as QLAB wrote it.")
    frames = int(dataset.get("NumberOfFrames") or 1)
    shape = frames, int(_private_number(dataset, _QLAB_SLICES, "u")), dataset.Rows, dataset.Columns
    check_size(*shape)

    region = dataset if "PhysicalDeltaX" in dataset else (dataset.get("SequenceOfUltrasoundRegions") or [dataset])[0]
    pixel_cm = [region.get(f"PhysicalDelta{axis}") for axis in "XY"]
    if not all(pixel_cm) or any(
        region.get(f"PhysicalUnits{axis}Direction") not in (None, _CENTIMETRES) for axis in "XY"
    ):
        raise Refusal("The QLAB export does not give its pixels' size in centimetres: export it again.")
    x, y, z = 10 * np.abs([*pixel_cm, _private_number(dataset, _QLAB_SLICE_CM, "f")])

    count, pixels = math.prod(shape), read_pixels()
    if len(pixels) not in (count, count + count % 2):
        raise ValueError("the header's size is not the file's")
    voxels = np.frombuffer(pixels, np.uint8, count).reshape(shape)
    frame_ms = float(dataset.get("FrameTime") or 0)
    timed = frames > 1 and _FRAME_RANGE_MS[0] < frame_ms <= _FRAME_RANGE_MS[1]
    return ImageSequence(voxels, np.diag([-x, -y, z, 1]), frame_ms * np.arange(frames) if timed else None, "qlab")


def _is_compressed(dataset: Dataset) -> bool:
    pixels = cast(RawDataElement, dataset.get_item("PixelData", keep_deferred=True))
    return pixels.length == 0xFFFFFFFF  # undefined, as for fragments


def _private_number(dataset: Dataset, tag: int, kind: str) -> float:
    """In an implicit transfer syntax a private value is bare bytes. kind: numpy's letter for them, if not text."""
    value = dataset[tag].value
    if isinstance(value, bytes) and not re.fullmatch(rb" *[\d.]+ ?", value):
        return float(np.frombuffer(value, f"<{kind}{len(value)}")[0])
    return float(value)
