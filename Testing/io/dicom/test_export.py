"""The DICOM export, for each form of source. It is here to share the makers of those forms."""

import shutil
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.heart import BY_A_STACK
from cardiac4d.core.measurements import Choices
from cardiac4d.core.result import Provenance, Result, View
from cardiac4d.core.table import KEYS, table_rows
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import read_headers
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.results.export import check_exports, write_exports

hd = pytest.importorskip("highdicom")

FILES = ("segmentation_ed.dcm", "segmentation_es.dcm", "measurement_report.dcm")
LABELS = {"Left ventricle": 3, "Myocardium": 2, "Right ventricle": 1}
FORMS = ("one series a slice", "a slice scanned twice", "Enhanced, one file", "zip of Enhanced", "big endian")
DOUBT = Doubt("The right ventricle may be cut off at ≈ 3 cm.", ["rv"])


@pytest.fixture(scope="module")
def measured():
    heart = cmr_phantom(frames=8, slices=6, size=(26, 30), pixel_mm=5, slice_mm=16, start_phase=0.25).heart
    heart = replace(heart, warnings=(DOUBT,), determined=BY_A_STACK)
    return heart, measure(heart, Choices(height_cm=180, weight_kg=80))


@pytest.fixture
def export(measured, tmp_path_factory):
    def run(source, edits=()):
        cine, out = read_cine(source), tmp_path_factory.mktemp("export")
        check_exports(["dicom"], cine)
        write_exports(["dicom"], out, Result((View("stack", "short-axis", cine),), *measured, Provenance(""), edits))
        return cine, out

    return run


@pytest.fixture(scope="module")
def errors_in():
    if not shutil.which("dciodvfy"):
        pytest.skip("dciodvfy, of dicom3tools, is not installed")

    def validate(out):
        reports = [subprocess.run(["dciodvfy", out / name], capture_output=True).stderr for name in FILES]
        assert [b"Segmentation" in reports[0], b"Comprehensive3DSR" in reports[2]] == [True, True]
        return [line for report in reports for line in report.splitlines() if line.startswith((b"Error", b"Abort"))]

    return validate


def frames_of(segmentation):
    """Each frame's structure, position, source reference (or None) and pixels."""
    names = {segment.SegmentNumber: segment.SegmentLabel for segment in segmentation.SegmentSequence}
    for groups, pixels in zip(segmentation.PerFrameFunctionalGroupsSequence, segmentation.pixel_array, strict=True):
        name = names[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber]
        reference = groups.DerivationImageSequence and groups.DerivationImageSequence[0].SourceImageSequence[0]
        yield name, np.array(groups.PlanePositionSequence[0].ImagePositionPatient), reference or None, pixels


def place_and_time(header, frame_number):
    if frame_number is None:
        return header.ImagePositionPatient, header.TriggerTime
    groups = header.PerFrameFunctionalGroupsSequence[frame_number - 1]
    time_ms = groups.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime
    return groups.PlanePositionSequence[0].ImagePositionPatient, time_ms


@pytest.mark.parametrize("name", FORMS)
def test_segments_lie_on_the_right_pixels_of_the_right_images(name, make, stack, a_cine, measured, export, tmp_path):
    cine, out = export(make.forms[name](stack, tmp_path))
    heart, measurements = measured
    headers = {header.SOPInstanceUID: header for header in read_headers(sum(cine.sources, ()))}
    true = label_image(heart, a_cine.index_to_lps, a_cine.voxels.shape[1:])
    for file, frame in zip(FILES, (measurements.ed_frame, measurements.es_frame), strict=False):
        segmentation, found = pydicom.dcmread(out / file), np.zeros_like(true[0])
        for structure, position, reference, pixels in frames_of(segmentation):
            header = headers[reference.ReferencedSOPInstanceUID]
            source_position, time_ms = place_and_time(header, reference.get("ReferencedFrameNumber"))
            assert position == pytest.approx(np.array(source_position, float), abs=1e-3)
            assert time_ms == pytest.approx(a_cine.times_ms[frame], abs=1e-2)
            assert reference.ReferencedSOPClassUID == header.SOPClassUID
            assert segmentation.FrameOfReferenceUID == header.FrameOfReferenceUID
            index = round(np.linalg.solve(a_cine.index_to_lps, [*position, 1])[2])
            found[index] += pixels * LABELS[structure]
        np.testing.assert_array_equal(found, true[frame])
        assert set(np.unique(found)) == {0, 1, 2, 3}

        shared = segmentation.SharedFunctionalGroupsSequence[0]
        assert shared.PixelMeasuresSequence[0].PixelSpacing == pytest.approx([5.5, 5])
        cosines = shared.PlaneOrientationSequence[0].ImageOrientationPatient
        assert cosines == pytest.approx(stack[0][0].ImageOrientationPatient, abs=1e-6)
        for series in segmentation.ReferencedSeriesSequence:
            owners = {
                headers[item.ReferencedSOPInstanceUID].SeriesInstanceUID for item in series.ReferencedInstanceSequence
            }
            assert owners == {series.SeriesInstanceUID}


@pytest.mark.parametrize("name", FORMS[::2])
def test_an_independent_validator_finds_no_error(name, make, stack, export, errors_in, tmp_path):
    assert errors_in(export(make.forms[name](stack, tmp_path))[1]) == []


def test_the_report_has_every_number_with_its_unit_and_its_warnings(a_folder, measured, export):
    _, out = export(a_folder, edits=("Frame 3 was corrected.",))
    report, rows = hd.sr.srread(out / FILES[2]), measured[1].rows()
    groups = report.content.get_volumetric_roi_measurement_groups()
    lv, wall, rv = (group.get_measurements() for group in groups)
    units = {"bpm": "{H.B.}/min", "": "1"}
    written = sorted((item.unit.value, item.value) for item in (*lv, *rv))
    expected = sorted((units.get(row.unit, row.unit.replace("²", "2")), row.value) for row in rows)
    assert [unit for unit, _ in written] == [unit for unit, _ in expected]
    assert [value for _, value in written] == pytest.approx([value for _, value in expected], rel=1e-5)

    by_key = {row.key: row.value for row in rows}
    assert 1.05 * wall[0].value == pytest.approx(by_key["lv.mass_g"], rel=1e-5)
    for item, code, key in ((lv[2], "8811-2", "lv.ef_percent"), (rv[2], "8818-7", "rv.ef_percent")):
        assert (item.name.value, item[0].ContentSequence[0].value.value) == ("70822001", code)
        assert item.value == pytest.approx(by_key[key], rel=1e-5)
    assert rv[2][0].ContentSequence[1].TextValue == DOUBT
    (strain,) = [item for item in lv if item.name.value == "lv.gls_percent"]
    assert strain[0].ContentSequence[0].TextValue == "Estimate"
    remarks = [item.TextValue for item in report.ContentSequence[-1].ContentSequence]
    assert remarks[:3] == ["For research use, not a medical device.", f"Warning 1: {DOUBT}", "Frame 3 was corrected."]


def test_the_report_reads_as_a_table_with_a_row_for_each_segment(a_folder, export):
    """Slicer's TID 1500 plugin takes the headings from the first group, and fills each row by position."""
    _, out = export(a_folder, edits=("Frame 3 was corrected.",))
    report, at_ed, at_es = hd.sr.srread(out / FILES[2]), *(pydicom.dcmread(out / name) for name in FILES[:2])
    groups = report.content.get_volumetric_roi_measurement_groups()
    assert not report.content.get_image_measurement_groups()
    first, *others = ([(item.name, item.unit) for item in group.get_measurements()] for group in groups)
    assert len({name.meaning for name, _ in first}) == len(first)
    for headings in others:
        assert headings == first[: len(headings)]
        assert not any(word in name.meaning for name, _ in headings for word in ("Left", "LV"))
    assert not any(item.derivation for group in groups for item in group.get_measurements())

    for segmentation in (at_ed, at_es):
        for group, segment in zip(groups, segmentation.SegmentSequence, strict=True):
            assert (group.tracking_identifier, group.tracking_uid) == (segment.SegmentLabel, segment.TrackingUID)
            assert group.referenced_segment.referenced_segment_numbers == [segment.SegmentNumber]
            assert segment.SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert {group.referenced_segment.referenced_sop_instance_uid for group in groups} == {at_ed.SOPInstanceUID}


def test_every_number_has_a_code_of_its_own_that_fits_a_code_value():
    from cardiac4d.results.export.dicom.report import concept

    codes = {concept(row).value for row in table_rows(dict.fromkeys(KEYS, 1.0), (), (), {})}
    assert len(codes) == len(KEYS) and max(map(len, codes)) <= 16


def test_what_an_anonymiser_removed_or_spoiled_is_made_good(stack, make, export, errors_in, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        loops = [make.changed(loop, StudyDate="20120000", PatientSex="U", StudyTime="none") for loop in stack]
    for image in (image for loop in loops for image in loop):
        for keyword in ("PatientName", "PatientID", "PatientBirthDate", "AccessionNumber", "FrameOfReferenceUID"):
            del image[keyword]
    _, out = export(make.classic(loops, tmp_path))
    assert len({pydicom.dcmread(out / name).FrameOfReferenceUID for name in FILES[:2]}) == 1
    assert errors_in(out) == []


def test_the_patient_and_invalid_uids_are_copied_as_they_are_and_never_logged(stack, make, export, tmp_path, caplog):
    identity = {"PatientName": "Müller", "PatientID": "007", "StudyInstanceUID": "1.2.099"}
    with warnings.catch_warnings(action="ignore"):
        folder = make.classic(
            [make.changed(loop, SpecificCharacterSet="ISO_IR 100", **identity) for loop in stack], tmp_path
        )
    caplog.clear()
    with warnings.catch_warnings(action="error", category=UserWarning):
        _, out = export(folder)
    assert caplog.text == ""
    with pydicom.config.disable_value_validation():
        for dataset in (pydicom.dcmread(out / name) for name in FILES):
            assert {keyword: str(dataset.get(keyword)) for keyword in identity} == identity


def test_a_missing_image_has_its_segments_and_no_reference(stack, make, measured, export, errors_in, tmp_path):
    del stack[2][measured[1].es_frame]
    _, out = export(make.classic(stack, tmp_path))
    unsourced = [pixels for *_, reference, pixels in frames_of(pydicom.dcmread(out / FILES[1])) if not reference]
    assert len(unsourced) == 3 and all(pixels.any() for pixels in unsourced)
    assert errors_in(out) == []


@pytest.mark.parametrize(
    ("elements", "cause"),
    [({"SOPInstanceUID": "1.2.3"}, "share a UID"), ({"StudyInstanceUID": ""}, "no StudyInstanceUID")],
)
def test_images_that_cannot_be_referred_to_are_refused(stack, make, read, elements, cause):
    with pytest.raises(Refusal, match=cause):
        check_exports(["dicom"], read([make.changed(loop, **elements) for loop in stack]))


@pytest.mark.parametrize("series_too", [False, True])
def test_the_reports_content_holds_no_invalid_uid_since_dcmtk_would_give_up(stack, make, export, tmp_path, series_too):
    with pydicom.config.disable_value_validation():
        loops = [make.changed(loop, **({"SeriesInstanceUID": "1.2.07"} if series_too else {})) for loop in stack]
        for number, image in enumerate(image for loop in loops for image in loop):
            image.SOPInstanceUID = f"1.2.0{number}"
        _, out = export(make.classic(loops, tmp_path))
        content = pydicom.dcmread(out / FILES[2]).ContentSequence
        uids = [element.value for item in content for element in item.iterall() if element.VR == "UI"]
    assert uids and all(uid.is_valid for uid in uids)
