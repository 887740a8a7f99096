"""The table of measurements as a TID 1500 structured report."""

from collections import defaultdict

import highdicom as hd
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from cardiac4d.core import __version__
from cardiac4d.core.result import RESEARCH_USE, Result
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.core.table import INDEXED, Row
from cardiac4d.results.export.dicom.codes import (
    EVALUATIONS,
    LOCAL_SCHEME,
    PHASES,
    PRODUCT,
    SERIES_NUMBERS,
    STRUCTURE_CODES,
    concept,
    unit,
)
from cardiac4d.results.export.dicom.sources import Source, join_study, uids_of

# The numbers that one phase's segment gives by itself.
_PHASE_OF = {"edv_ml": "ed", "mass_g": "ed", "wall_mm": "ed", "esv_ml": "es"}


def measurement_report(
    result: Result, segmentations: dict[str, Dataset], sources: dict[str, dict[int, Source]]
) -> Dataset:
    """segmentations, sources: by phase."""
    rows = defaultdict(list)
    for row in result.measurements.rows():
        rows[row.structure, _PHASE_OF.get(row.key.removesuffix(INDEXED).rpartition(".")[2])].append(row)
    groups = [
        _of_segment(key, phase, some, segmentations[phase], sources[phase]) if phase else _of_cycle(key, some)
        for (key, phase), some in rows.items()
    ]
    warnings = [f"Warning {number}: {text}" for number, text in enumerate(result.measurements.warnings, 1)]
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid.generate_uid(entropy_srcs=[PRODUCT, __version__]), PRODUCT)
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
        codes.SCT.CardiacMRI,
        groups,
        title=codes.DCM.ImagingMeasurementReport,
    )[0]
    evaluations = hd.sr.ContainerContentItem(EVALUATIONS, relationship_type="CONTAINS")
    evaluations.ContentSequence = hd.sr.ContentSequence(
        [_comment(text) for text in (RESEARCH_USE, *warnings, *result.all_edits)]
    )
    content.ContentSequence.append(evaluations)

    headers = {source.header.SOPInstanceUID: source.header for some in sources.values() for source in some.values()}
    dataset = hd.sr.Comprehensive3DSR(
        evidence=[uids_of(header) for header in (*segmentations.values(), *headers.values())],
        content=content,
        series_instance_uid=hd.UID(),
        series_number=SERIES_NUMBERS["report"],
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer=PRODUCT,
        manufacturer_model_name=PRODUCT,
        software_versions=__version__,
        series_description=f"{PRODUCT} measurements (research use)",
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(LOCAL_SCHEME, f"{PRODUCT} measurements")],
    )
    join_study(dataset, segmentations["ed"])
    return dataset


def _of_segment(
    key: str, phase: str, rows: list[Row], segmentation: Dataset, sources: dict[int, Source]
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    images = [
        hd.sr.SourceImageForSegmentation(
            source.header.SOPClassUID,
            source.header.SOPInstanceUID,
            [source.frame_number] if source.frame_number else None,
        )
        for source in sources.values()
    ]
    number = [*STRUCTURES].index(key) + 1
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(hd.UID(), f"{STRUCTURES[key].name} at {PHASES[phase].meaning.lower()}"),
        referenced_segment=hd.sr.ReferencedSegment(
            segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_images=images
        ),
        finding_sites=[hd.sr.FindingSite(STRUCTURE_CODES[key])],
        measurements=[_measurement(row) for row in rows],
    )


def _of_cycle(key: str, rows: list[Row]) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    return hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(hd.UID(), f"{STRUCTURES[key].name} over the cycle" if key else "Patient"),
        finding_sites=[hd.sr.FindingSite(STRUCTURE_CODES[key])] if key else None,
        measurements=[_measurement(row) for row in rows],
    )


def _measurement(row: Row) -> hd.sr.Measurement:
    derivation = codes.SCT.Estimated if row.estimate else None
    measurement = hd.sr.Measurement(concept(row), float(f"{row.value:.6g}"), unit(row), derivation=derivation)
    if doubts := [_comment(doubt, "HAS PROPERTIES") for doubt in row.doubts]:
        measurement[0].ContentSequence = [*measurement[0].get("ContentSequence", ()), *doubts]
    return measurement


def _comment(text: str, relationship: str = "CONTAINS") -> hd.sr.TextContentItem:
    return hd.sr.TextContentItem(codes.DCM.Comment, str(text), relationship)
