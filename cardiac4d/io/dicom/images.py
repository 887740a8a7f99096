"""The MR images in a folder: where and when each was taken, and its pixels on demand."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.errors import InvalidDicomError
from pydicom.pixels import pixel_array
from pydicom.tag import Tag

from cardiac4d.errors import Refusal
from cardiac4d.io.reading import decoding

_ENHANCED = (uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
_KEYWORDS = """
    SOPClassUID SOPInstanceUID ImageType PatientID PatientName StudyInstanceUID SeriesInstanceUID SeriesNumber
    ScanningSequence SequenceName AcquisitionDate AcquisitionTime AcquisitionNumber InstanceNumber TriggerTime
    NominalInterval CardiacNumberOfImages ImagePositionPatient ImageOrientationPatient PixelSpacing SamplesPerPixel
    PhotometricInterpretation NumberOfFrames Rows Columns BitsAllocated BitsStored PixelRepresentation
    RescaleIntercept RescaleSlope PixelData
"""
_TAGS = {keyword: Tag(keyword) for keyword in _KEYWORDS.split()}


@dataclass(frozen=True, eq=False)
class Image:
    """grid: (3, 3), whose columns are the step between columns, the step between rows, and the first pixel, in LPS mm.

    protocol: what sets a cine apart from a map or a flow image of the same slice.
    acquired: the date and time, as text that sorts.
    stated_phases, beat_ms: of the cine that it belongs to, or 0 where the header does not say.
    """

    dataset: pydicom.Dataset
    study: tuple[str, ...]
    series: tuple[int, str]
    protocol: tuple[str, ...]
    instance: tuple[int, str]
    acquired: str
    acquisition: int
    grid: np.ndarray
    trigger_ms: float
    stated_phases: int
    beat_ms: float

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.grid[:, 0], self.grid[:, 1])
        return normal / np.linalg.norm(normal)

    def pixels(self) -> np.ndarray:
        """(rows, columns), rescaled, and brighter for more signal."""
        syntax = self.dataset.file_meta.get("TransferSyntaxUID")
        refusal = f"Image {self.instance[0]} of series {self.series[0]} is damaged or cut short: export it again."
        if syntax not in uid.UncompressedTransferSyntaxes:
            refusal = "The DICOM images are compressed in a way that cannot be decoded: export them uncompressed."
        with decoding(refusal):
            pixels = pixel_array(self.dataset)
            slope, intercept = _number(self.dataset, "RescaleSlope") or 1, _number(self.dataset, "RescaleIntercept")
        if (slope, intercept) != (1, 0):
            pixels = pixels.astype(np.float32) * slope + intercept
        return pixels.max() - pixels if self.dataset.PhotometricInterpretation == "MONOCHROME1" else pixels


def find_images(folder: Path) -> tuple[list[Image], list[str]]:
    """The classic MR images at any depth, whatever their names and each only once, and warnings of those unread."""
    images, enhanced, damaged = {}, 0, 0
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            dataset = pydicom.dcmread(path, defer_size=1024, specific_tags=list(_TAGS.values()))
            sop_class = _text(dataset, "SOPClassUID") or dataset.file_meta.MediaStorageSOPClassUID
            if sop_class in _ENHANCED or (sop_class == uid.MRImageStorage and _number(dataset, "NumberOfFrames") > 1):
                enhanced += 1
            elif sop_class == uid.MRImageStorage and dataset.SamplesPerPixel == 1:
                image = _describe(dataset)
                # Some anonymisers give every file the same UID, so it cannot tell a copy by itself.
                images[image.study, image.series, image.instance, image.grid.tobytes(), image.trigger_ms] = image
        except InvalidDicomError:
            continue
        except Exception:  # damaged bytes can raise nearly any error
            damaged += 1
    if enhanced and not any(image.trigger_ms for image in images.values()):
        raise Refusal("Enhanced (multi-frame) DICOM is not read: export the cine as classic, single-frame DICOM.")
    if damaged and not images:
        raise Refusal("The DICOM files are unreadable, or have lost their positions: export the cine again.")
    unread = {"are Enhanced (multi-frame) DICOM": enhanced, "are unreadable or have no position": damaged}
    return list(images.values()), [
        f"Files that {why} were left out: {count}." for why, count in unread.items() if count
    ]


def _describe(dataset: pydicom.Dataset) -> Image:
    cosines, spacing, position = (
        np.array(_text(dataset, keyword).split("\\"), float)
        for keyword in ("ImageOrientationPatient", "PixelSpacing", "ImagePositionPatient")
    )
    grid = np.column_stack([cosines[:3] * spacing[1], cosines[3:] * spacing[0], position])
    if _TAGS["PixelData"] not in dataset or not np.isfinite(grid).all() or not np.linalg.det(grid.T[:2] @ grid[:, :2]):
        raise ValueError("no picture, or no plane")
    # The digits in a sequence's name count its segments, which change with the heart rate.
    sequence = re.sub(r"\d", "", _text(dataset, "SequenceName"))
    return Image(
        dataset,
        study=tuple(_text(dataset, keyword) for keyword in ("PatientID", "PatientName", "StudyInstanceUID")),
        series=(int(_number(dataset, "SeriesNumber")), _text(dataset, "SeriesInstanceUID")),
        protocol=(_text(dataset, "ImageType"), _text(dataset, "ScanningSequence"), sequence),
        instance=(int(_number(dataset, "InstanceNumber")), _text(dataset, "SOPInstanceUID")),
        acquired=_text(dataset, "AcquisitionDate") + _text(dataset, "AcquisitionTime"),
        acquisition=int(_number(dataset, "AcquisitionNumber")),
        grid=grid,
        trigger_ms=_number(dataset, "TriggerTime"),
        stated_phases=int(_number(dataset, "CardiacNumberOfImages")),
        beat_ms=_number(dataset, "NominalInterval"),
    )


def _text(dataset: pydicom.Dataset, keyword: str) -> str:
    """A text element as stored, or "". pydicom's conversion is far slower, and logs the values that it dislikes."""
    element = dataset.get_item(_TAGS[keyword], keep_deferred=True)
    return "" if element is None or not element.value else element.value.decode("latin-1").strip("\0 ")


def _number(dataset: pydicom.Dataset, keyword: str) -> float:
    return float(_text(dataset, keyword) or 0)
