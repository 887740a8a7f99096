"""A segmentation of ED, one of ES, and a TID 1500 measurement report, in the study of the images."""

from pathlib import Path

from pydicom.config import disable_value_validation

from cardiac4d.core.result import Result
from cardiac4d.results.export.dicom.sources import read_sources
from cardiac4d.results.layout import DICOM_REPORT, DICOM_SEGMENTATIONS


def write(folder: Path, result: Result) -> None:
    from cardiac4d.results.export.dicom.report import measurement_report  # highdicom is slow to load
    from cardiac4d.results.export.dicom.segmentation import segmentation, tracking_uids

    tracking = tracking_uids(result)
    # A reference must repeat its source's UID, valid or not; and pydicom would log the values that it dislikes.
    with disable_value_validation():
        sources = {phase: read_sources(result.images, frame) for phase, frame in result.key_frames.items()}
        segmentations = {phase: segmentation(result, phase, sources[phase], tracking) for phase in sources}
        for phase, dataset in segmentations.items():
            dataset.save_as(folder / DICOM_SEGMENTATIONS[phase])
        measurement_report(result, segmentations, sources, tracking).save_as(folder / DICOM_REPORT)
