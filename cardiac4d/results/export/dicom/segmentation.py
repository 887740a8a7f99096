"""One frame's meshes as a DICOM segmentation on the images' own pixels.

highdicom wants one series of like images, or one multi-frame instance, with every required attribute. A cine may be a
series a slice, several multi-frame instances, or lack an image. So it is given a plain stand-in for each slice, and
the references are then turned to the true sources.
"""

from collections import defaultdict
from copy import deepcopy
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from cardiac4d.core import __version__
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.result import Result
from cardiac4d.core.structures import STRUCTURES, VENTRICULAR
from cardiac4d.geometry.rasterise import labels_at
from cardiac4d.io.dicom.write import set_grid, slice_position
from cardiac4d.results.export.dicom.sources import SourceInstance, join_study, uids_of

PRODUCT = "Cardiac4D"
_PHASES = {"ed": (9001, "end diastole"), "es": (9002, "end systole")}  # series number, and name


def tracking_uids(result: Result) -> dict[str, str]:
    """A new UID for each structure that the stack shows, in the order of the segments. It is the same in each file."""
    return {key: hd.UID() for key in VENTRICULAR if key in result.heart.meshes}


def new_series(number: int, contents: str) -> dict[str, Any]:
    """highdicom's arguments for a series of ours that has one instance."""
    return {
        "series_instance_uid": hd.UID(),
        "series_number": number,
        "series_description": f"{PRODUCT} {contents} (research use)",
        "sop_instance_uid": hd.UID(),
        "instance_number": 1,
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": __version__,
    }


def structure_code(key: str) -> Code:
    value, meaning = STRUCTURES[key].snomed
    return Code(value, "SCT", meaning)


def segmentation(result: Result, phase: str, sources: dict[int, SourceInstance], tracking: dict[str, str]) -> Dataset:
    images, (series_number, phase_name) = result.images, _PHASES[phase]
    labels = labels_at(result.heart, images, [result.key_frames[phase]])[0]
    first = next(iter(sources.values())).header
    stand_ins = _stand_ins(images, first)
    warned = "; see the report's warnings" if result.measurements.warnings else ""
    dataset = hd.seg.Segmentation(
        source_images=stand_ins,
        pixel_array=np.stack([labels == STRUCTURES[key].label for key in tracking], -1),
        segmentation_type="BINARY",
        segment_descriptions=[_segment(number, key, tracking[key], result) for number, key in enumerate(tracking, 1)],
        **new_series(series_number, phase_name),
        device_serial_number="none",
        content_label=phase.upper(),
        content_description=f"For research use{warned}",
        omit_empty_frames=False,
    )
    join_study(dataset, first)
    _refer_to(dataset, {stand_ins[index].SOPInstanceUID: source for index, source in sources.items()})
    return dataset


def _segment(number: int, key: str, tracking_uid: str, result: Result) -> hd.seg.SegmentDescription:
    return hd.seg.SegmentDescription(
        number,
        STRUCTURES[key].name,
        codes.SCT.AnatomicalStructure,
        structure_code(key),
        "SEMIAUTOMATIC" if result.edits else "AUTOMATIC",
        hd.AlgorithmIdentificationSequence(PRODUCT, codes.DCM.ArtificialIntelligence, __version__),
        tracking_uid=tracking_uid,
        tracking_id=STRUCTURES[key].name,
        display_color=hd.color.CIELabColor.from_rgb(*STRUCTURES[key].rgb),
    )


def _stand_ins(images: ImageSequence, header: Dataset) -> list[Dataset]:
    shared = uids_of(header)
    shared.SOPClassUID, shared.Modality, shared.SeriesInstanceUID = uid.MRImageStorage, "MR", hd.UID()
    shared.FrameOfReferenceUID = header.get("FrameOfReferenceUID") or uid.generate_uid(
        entropy_srcs=[header.StudyInstanceUID]  # the same for both phases
    )
    shared.LossyImageCompression = "01" if header.get("LossyImageCompression") == "01" else "00"
    set_grid(shared, images)
    shared.SpacingBetweenSlices = shared.SliceThickness
    stand_ins = [deepcopy(shared) for _ in range(images.slices)]
    for index, stand_in in enumerate(stand_ins):
        stand_in.SOPInstanceUID = hd.UID()
        stand_in.ImagePositionPatient = slice_position(images, index)
    return stand_ins


def _refer_to(dataset: Dataset, sources: dict[str, SourceInstance]) -> None:
    """sources: by their stand-ins' UIDs."""
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        groups["DerivationImageSequence"] = deepcopy(groups["DerivationImageSequence"])  # the segments share one
        (reference,) = groups.DerivationImageSequence[0].SourceImageSequence
        if source := sources.get(reference.ReferencedSOPInstanceUID):
            reference.update(_reference(source.header))
            reference.SpatialLocationsPreserved = "NO" if source.resampled else "YES"
            if source.frame_number:
                reference.ReferencedFrameNumber = source.frame_number
        else:
            groups.DerivationImageSequence = []

    headers = {source.header.SOPInstanceUID: source.header for source in sources.values()}.values()
    dataset.SourceImageSequence = [_reference(header) for header in headers]
    by_series = defaultdict(list)
    for header in headers:
        by_series[header.SeriesInstanceUID].append(_reference(header))
    dataset.ReferencedSeriesSequence = [Dataset() for _ in by_series]
    for item, (series_uid, references) in zip(dataset.ReferencedSeriesSequence, by_series.items(), strict=True):
        item.SeriesInstanceUID, item.ReferencedInstanceSequence = series_uid, references


def _reference(header: Dataset) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = header.SOPClassUID, header.SOPInstanceUID
    return reference
