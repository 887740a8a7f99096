"""A sequence as one series of classic MR files."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from cardiac4d.core.images import ImageSequence

# The MR image object must have these, if only empty.
_UNKNOWN = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime ReferringPhysicianName StudyID AccessionNumber
    PatientPosition PositionReferenceIndicator Manufacturer RepetitionTime EchoTime EchoTrainLength
"""


def write_dicom(sequence: ImageSequence, folder: Path) -> None:
    """Write one anonymous file an image, named by slice and phase. Values that int16 cannot hold are rescaled."""
    folder.mkdir(parents=True, exist_ok=True)
    dataset = _series(sequence)
    stored = sequence.voxels.astype("<i2")
    if not np.array_equal(stored, sequence.voxels):
        dataset.RescaleSlope = f"{max(-float(sequence.voxels.min()), float(sequence.voxels.max())) / 32000:.6g}"
        dataset.RescaleIntercept = 0
        stored = (sequence.voxels / float(dataset.RescaleSlope)).round().astype("<i2")
    for number, (index, frame) in enumerate(np.ndindex(sequence.slices, sequence.frames), 1):
        dataset.SOPInstanceUID = uid.generate_uid(None)
        dataset.InstanceNumber = number
        dataset.ImagePositionPatient = slice_position(sequence, index)
        if sequence.times_ms is not None:
            dataset.TriggerTime = f"{sequence.times_ms[frame]:.3f}"
        dataset.PixelData = stored[frame, index].tobytes()
        dataset.save_as(folder / f"slice{index:02d}_phase{frame:02d}.dcm", enforce_file_format=True)


def _series(sequence: ImageSequence) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    for keyword in _UNKNOWN.split():
        setattr(dataset, keyword, None)
    dataset.SOPClassUID = uid.MRImageStorage
    dataset.StudyInstanceUID = uid.generate_uid(None)
    dataset.SeriesInstanceUID = uid.generate_uid(None)
    dataset.FrameOfReferenceUID = uid.generate_uid(None)
    dataset.Modality = "MR"
    dataset.SeriesNumber = 1
    dataset.SeriesDescription = "Short-axis cine"
    dataset.BodyPartExamined = "HEART"
    dataset.ImageType = ["DERIVED", "PRIMARY", "OTHER"]
    dataset.ScanningSequence = "GR"
    dataset.SequenceVariant = "SS"
    dataset.ScanOptions = None if sequence.times_ms is None else "CG"
    dataset.MRAcquisitionType = "2D"
    dataset.CardiacNumberOfImages = sequence.frames
    set_grid(dataset, sequence)
    dataset.SamplesPerPixel = 1
    dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.BitsAllocated = 16
    dataset.BitsStored = 16
    dataset.HighBit = 15
    dataset.PixelRepresentation = 1
    return dataset


def set_grid(dataset: Dataset, sequence: ImageSequence) -> None:
    """What all the slices share. They are as thick as they are far apart, so that volumes add up."""
    spacing = sequence.spacing_mm
    dataset.Rows, dataset.Columns = sequence.voxels.shape[2:]
    dataset.ImageOrientationPatient = _decimals((sequence.index_to_lps[:3, :2] / spacing[:2]).T.ravel())
    dataset.PixelSpacing = _decimals(spacing[[1, 0]])
    dataset.SliceThickness = _decimals(spacing)[2]


def slice_position(sequence: ImageSequence, index: int) -> list[str]:
    return _decimals(sequence.index_to_lps[:3] @ (0, 0, index, 1))


def _decimals(values: np.ndarray) -> list[str]:
    return [format_number_as_ds(round(float(value), 8)) for value in values]
