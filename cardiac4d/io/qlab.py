"""Philips QLAB's Cartesian export: DICOM in form, but each of its frames is a whole volume."""

import math
import re
from collections.abc import Callable
from typing import cast

import numpy as np
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.reading import check_size

SOP_CLASS = "1.2.840.113543.6.6.1.3.10002"
SLICES, SLICE_CM = 0x30011001, 0x30011003

_CENTIMETRES = 3  # DICOM's code for the unit
_FRAME_RANGE_MS = (1, 500)


def parse_qlab(dataset: Dataset, read_pixels: Callable[[], bytearray]) -> ImageSequence:
    """The export has no patient geometry: columns, rows and slices run along R, A and S, as in SlicerHeart."""
    if not all(tag in dataset and dataset[tag].value for tag in (SLICES, SLICE_CM)):
        raise Refusal(
            "The QLAB export has lost its private tags (3001,1001) and (3001,1003), which hold the number of slices "
            "and their spacing: export it again, and keep private tags when you anonymise it."
        )
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.BitsAllocated != 8 or _is_compressed(dataset):
        raise Refusal("The QLAB export is compressed or not 8-bit grey: give the file as QLAB wrote it.")
    frames = int(dataset.get("NumberOfFrames") or 1)
    shape = frames, int(_private_number(dataset, SLICES, "u")), dataset.Rows, dataset.Columns
    check_size(*shape)

    region = dataset if "PhysicalDeltaX" in dataset else (dataset.get("SequenceOfUltrasoundRegions") or [dataset])[0]
    pixel_cm = [region.get(f"PhysicalDelta{axis}") for axis in "XY"]
    if not all(pixel_cm) or any(
        region.get(f"PhysicalUnits{axis}Direction") not in (None, _CENTIMETRES) for axis in "XY"
    ):
        raise Refusal("The QLAB export does not give its pixels' size in centimetres: export it again.")
    x, y, z = 10 * np.abs([*pixel_cm, _private_number(dataset, SLICE_CM, "f")])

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
