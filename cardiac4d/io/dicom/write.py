"""A sequence as one series of classic MR files."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from cardiac4d.sequence import ImageSequence

# The MR image object must have these, if only empty.
_UNKNOWN = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime ReferringPhysicianName StudyID AccessionNumber
    PatientPosition PositionReferenceIndicator Manufacturer ScanOptions RepetitionTime EchoTime EchoTrainLength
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
        dataset.ImagePositionPatient = _decimals(sequence.index_to_lps[:3] @ (0, 0, index, 1))
        if sequence.times_ms is not None:
            dataset.TriggerTime = f"{sequence.times_ms[frame]:.3f}"
        dataset.PixelData = stored[frame, index].tobytes()
        dataset.save_as(folder / f"slice{index:02d}_phase{frame:02d}.dcm", enforce_file_format=True)


def _series(sequence: ImageSequence) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    spacing = sequence.spacing_mm
    dataset.update(dict.fromkeys(_UNKNOWN.split()))
    dataset.update(
        {
            "SOPClassUID": uid.MRImageStorage,
            "StudyInstanceUID": uid.generate_uid(None),
            "SeriesInstanceUID": uid.generate_uid(None),
            "FrameOfReferenceUID": uid.generate_uid(None),
            "Modality": "MR",
            "SeriesNumber": 1,
            "SeriesDescription": "Short-axis cine",
            "BodyPartExamined": "HEART",
            "ImageType": ["DERIVED", "PRIMARY", "OTHER"],
            "ScanningSequence": "GR",
            "SequenceVariant": "SS",
            "ScanOptions": None if sequence.times_ms is None else "CG",
            "MRAcquisitionType": "2D",
            "CardiacNumberOfImages": sequence.frames,
            "ImageOrientationPatient": _decimals((sequence.index_to_lps[:3, :2] / spacing[:2]).T.ravel()),
            "PixelSpacing": _decimals(spacing[[1, 0]]),
            "SliceThickness": f"{spacing[2]:.6f}",
            "Rows": sequence.voxels.shape[2],
            "Columns": sequence.voxels.shape[3],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
            "PixelRepresentation": 1,
        }
    )
    return dataset


def _decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.8f}" for value in values]
