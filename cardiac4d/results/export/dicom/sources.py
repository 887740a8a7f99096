"""The images that an export refers to, and the patient and study that it takes from them."""

from dataclasses import dataclass

from pydicom import Dataset
from pydicom.config import RAISE, disable_value_validation
from pydicom.valuerep import DA, validate_value

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.dicom import read_headers

_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
_ALWAYS = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber ReferringPhysicianName
"""
_WHERE_PRESENT = "IssuerOfPatientID StudyDescription"


@dataclass(frozen=True)
class SourceInstance:
    """header: that of its instance. frame_number, resampled: as in `SourceImage`."""

    header: Dataset
    frame_number: int | None
    resampled: bool


def check_sources(images: ImageSequence) -> None:
    if not images.sources:
        raise Refusal("This input is not DICOM, so a DICOM export has no images to refer to; give the scanner's files.")
    sources = {source for frame in images.sources for source in frame if source}
    with disable_value_validation():
        headers = read_headers(list(sources))
        if missing := [keyword for keyword in _UIDS if not all(header.get(keyword) for header in headers)]:
            raise Refusal(f"The images have no {missing[0]} for a DICOM export to refer to; export them with UIDs.")
        if len({header.StudyInstanceUID for header in headers}) > 1:
            raise Refusal(
                "The images have different study UIDs, so a DICOM export has no study to join; give them one."
            )
        names = {(header.SOPInstanceUID, source.frame_number) for header, source in zip(headers, sources, strict=True)}
    if len(names) < len(sources):
        raise Refusal("Several images share a UID, so a DICOM export cannot tell them apart; give each its own.")


def read_sources(images: ImageSequence, frame: int) -> dict[int, SourceInstance]:
    """By slice; one that was missing has none."""
    found = {index: source for index, source in enumerate(images.sources[frame]) if source}
    return {
        index: SourceInstance(header, source.frame_number, source.resampled)
        for (index, source), header in zip(found.items(), read_headers(found.values()), strict=True)
    }


def uids_of(header: Dataset) -> Dataset:
    """With no patient, whom highdicom would name in a warning about the form of the name."""
    dataset = Dataset()
    for keyword in (*_UIDS, *_ALWAYS.split()):
        setattr(dataset, keyword, header.get(keyword) if keyword in _UIDS else None)
    return dataset


def join_study(dataset: Dataset, header: Dataset) -> None:
    """Anonymisers drop required attributes, and leave such dates as 00000000; those become empty."""
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.StudyInstanceUID = header.StudyInstanceUID
    for keyword in _ALWAYS.split():
        setattr(dataset, keyword, _sound_text(header, keyword))
    for keyword in _WHERE_PRESENT.split():
        if text := _sound_text(header, keyword):
            setattr(dataset, keyword, text)


def _sound_text(header: Dataset, keyword: str) -> str:
    if keyword not in header or header[keyword].is_empty:
        return ""
    element = header[keyword]
    text = "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)
    try:
        if element.VR == "DA":
            DA(text)
        if element.VR in ("DA", "TM"):
            validate_value(element.VR, text, RAISE)
    except ValueError:
        return ""
    return "" if keyword == "PatientSex" and text not in ("M", "F", "O") else text
