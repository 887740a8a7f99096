import copy
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import open_exam, write_dicom


def changed(loop, brighter=0, **elements):
    loop = copy.deepcopy(loop)
    for dataset in loop:
        dataset.update({"SOPInstanceUID": uid.generate_uid(), **elements})
        dataset.PixelData = (np.frombuffer(dataset.PixelData, "<i2") + brighter).tobytes()
    return loop


def series(number):
    return {"SeriesNumber": number, "SeriesInstanceUID": f"1.2.{number}"}


def slower(loop, factor):
    for dataset in loop:
        dataset.TriggerTime = round(dataset.TriggerTime * factor, 1)
    return loop


def moved(loop, offset):
    return changed(loop, ImagePositionPatient=(np.array(loop[0].ImagePositionPatient) + offset).round(5).tolist())


def test_a_written_cine_reads_back(a_folder, a_cine, assert_same):
    sequence = read_cine(a_folder)
    assert_same(sequence)
    assert sequence.times_ms == pytest.approx(a_cine.times_ms)
    assert (sequence.kind, sequence.warnings, sequence.voxels.dtype) == ("dicom", (), np.int16)


def test_itk_places_a_written_frame_where_we_do(a_folder, a_cine):
    image = sitk.ReadImage([str(path) for path in sorted(a_folder.glob("*phase03.dcm"))])
    assert np.array_equal(sitk.GetArrayFromImage(image), a_cine.voxels[3])
    assert image.TransformIndexToPhysicalPoint((7, 11, 4)) == pytest.approx(
        a_cine.index_to_lps[:3] @ (7, 11, 4, 1), abs=1e-3
    )


def test_fractional_values_are_written_with_a_rescale_slope(a_cine, tmp_path):
    write_dicom(replace(a_cine, voxels=a_cine.voxels / 700), tmp_path)
    np.testing.assert_allclose(read_cine(tmp_path).voxels, a_cine.voxels / 700, atol=1e-4)


def test_slices_written_against_their_normal_are_read_along_it(a_cine, tmp_path, assert_same):
    reverse = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, 5], [0, 0, 0, 1]])
    write_dicom(replace(a_cine, voxels=a_cine.voxels[:, ::-1], index_to_lps=a_cine.index_to_lps @ reverse), tmp_path)
    assert_same(read_cine(tmp_path))


def test_implicit_vr_and_one_uid_for_every_image_change_nothing(stack, read, assert_same):
    stack = [changed(loop, SOPInstanceUID="1.2.3", InstanceNumber=None) for loop in stack]
    for loop in stack:
        for image in loop:
            image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert_same(read(stack))


def test_the_stack_is_found_in_a_whole_exam(stack, read, assert_same, tmp_path):
    axial = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "CardiacNumberOfImages": None}
    scouts = [changed(stack[0][:1], **series(2), **axial, ImagePositionPatient=[0, 0, 9 * z]) for z in range(20)]
    long_axis = changed(stack[1], **series(3), ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    report = changed(stack[0][:1], **series(4), SOPClassUID=uid.BasicTextSRStorage)
    (tmp_path / "README.txt").write_text("Open with the viewer.")
    (tmp_path / "empty").touch()
    sequence = read([*stack, *scouts, long_axis, report])
    assert_same(sequence)
    assert sequence.warnings == ()


def test_a_larger_axial_cine_is_passed_over_and_named(stack, read, assert_same):
    axial = {**series(7), "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    sequence = read([*stack, *(changed(stack[0], **axial, ImagePositionPatient=[0, 0, 9 * z]) for z in range(7))])
    assert_same(sequence)
    assert "series 7" in sequence.warnings[0]


def test_a_later_map_of_a_slice_does_not_replace_its_cine(stack, read, assert_same):
    assert_same(read([*stack, changed(stack[2], 50, **series(20), ScanningSequence=["GR", "IR"])]))


def test_a_trial_cine_between_two_slices_is_left_out(stack, read, a_cine, assert_same):
    sequence = read([*stack, changed(moved(stack[2], 0.4 * a_cine.index_to_lps[:3, 2]), **series(5))])
    assert_same(sequence)
    assert "series 5" in sequence.warnings[0]


@pytest.mark.parametrize("new_uids", [False, True])
def test_files_copied_twice_count_once(stack, read, assert_same, new_uids):
    sequence = read([*stack, *(map(changed, stack) if new_uids else stack)])
    assert_same(sequence)
    assert sequence.warnings == ()


@pytest.mark.parametrize("factor", [1, 1.07])
@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (series(2), series(3)),
        ({**series(9), "AcquisitionTime": "095959"}, {**series(3), "AcquisitionTime": "100010"}),
        ({"AcquisitionTime": "101500"}, {"AcquisitionTime": "101800"}),
        ({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}),
    ],
)
def test_the_later_of_two_scans_is_taken_and_named(stack, read, assert_same, earlier, later, factor):
    stack[2:3] = slower(changed(stack[2], 50, **earlier), factor), changed(stack[2], **later)
    sequence = read(stack)
    assert_same(sequence)
    assert "Slice 2 was scanned more than once; the later" in sequence.warnings[0]


@pytest.mark.parametrize("stated", [8, None])
def test_a_stack_scanned_twice_within_one_series_is_not_interleaved(stack, read, assert_same, stated):
    stack = [changed(loop, CardiacNumberOfImages=stated) for loop in stack]
    earlier = [slower(changed(loop, 50, AcquisitionNumber=1), 1.07) for loop in stack]
    assert_same(read([*earlier, *(changed(loop, AcquisitionNumber=2) for loop in stack)]))


def test_a_repeat_that_was_cut_short_is_not_taken(stack, read, assert_same):
    assert_same(read([*stack, changed(stack[2][:4], 50, **series(2))]))


def test_two_scans_that_cannot_be_told_apart_are_refused(stack, read):
    with pytest.raises(Refusal, match="Slice 2 has two scans"):
        read([*stack, changed(stack[2], 50)])


def test_slices_with_different_heart_rates_are_matched_by_phase(stack, read, assert_same):
    sequence = read([slower(loop, factor) for loop, factor in zip(stack, [1, 0.7, 1.4, 1, 0.9, 1.1], strict=True)])
    assert_same(sequence)
    assert np.diff(sequence.times_ms) == pytest.approx(112.5)


def test_a_slice_with_more_phases_is_matched_by_phase(stack, read, assert_same):
    between = changed(stack[3], 50)
    for image in between:
        image.TriggerTime += 56.25
        image.InstanceNumber = None
    for image in stack[3]:
        image.InstanceNumber = None
    sequence = read([*stack, between])
    assert_same(sequence)
    assert "Slice 3 has 16 phases, not 8" in sequence.warnings[0]


@pytest.mark.parametrize(
    "stated", [{"CardiacNumberOfImages": 4}, {"NominalInterval": 900}, {}], ids=["count", "beat", "nothing"]
)
def test_a_slice_with_fewer_phases_is_matched_by_phase(stack, read, a_cine, stated):
    stack = [changed(loop, CardiacNumberOfImages=None, NominalInterval=None) for loop in stack]
    stack[3] = changed(stack[3][::2], **stated)
    sequence = read(stack)
    assert np.array_equal(sequence.voxels[::2], a_cine.voxels[::2])
    assert sequence.warnings == ("Slice 3 has 4 phases, not 8; each frame takes the nearest.",)


def test_a_slice_with_one_phase_more_leaves_the_others_as_they_are(stack, read, a_cine):
    stack = [changed(loop, CardiacNumberOfImages=8) for loop in stack]
    stack[3] = changed([*stack[3], stack[3][-1]], CardiacNumberOfImages=9)
    stack[3][-1] = changed(stack[3][-1:])[0]
    for phase, image in enumerate(stack[3]):
        image.TriggerTime = 100 * phase
    assert np.array_equal(np.delete(read(stack).voxels, 3, 1), np.delete(a_cine.voxels, 3, 1))


def test_a_whole_repeat_with_fewer_phases_is_the_later_scan(stack, read, a_cine):
    again = changed(stack[2][::2], 50, **series(2), CardiacNumberOfImages=4)
    assert np.array_equal(read([*stack, again]).voxels[::2, 2], a_cine.voxels[::2, 2] + 50)


def test_phases_that_are_closer_in_systole_are_not_taken_for_gaps(stack, read, assert_same):
    times_ms = [0, 60, 120, 180, 240, 400, 560, 720]
    sequence = read(
        [
            [
                changed([image], TriggerTime=ms, CardiacNumberOfImages=8)[0]
                for image, ms in zip(loop, times_ms, strict=True)
            ]
            for loop in stack
        ]
    )
    assert_same(sequence)
    assert (sequence.times_ms.tolist(), sequence.warnings) == (times_ms, ())


def test_unsigned_values_past_15_bits_are_kept(stack, read, a_cine):
    stack[4] = changed(stack[4], -(2**15), PixelRepresentation=0)
    assert np.array_equal(read(stack).voxels[:, 4], a_cine.voxels[:, 4].astype(int) + 2**15)


@pytest.mark.parametrize("delay_ms", [0, 56])
@pytest.mark.parametrize("phase", [0, 3, 7])
def test_a_missing_phase_is_named_and_filled_and_shifts_nothing(stack, read, a_cine, assert_same, phase, delay_ms):
    for loop in stack:
        for image in loop:
            image.TriggerTime += delay_ms
    del slower(stack[4], 1.3)[phase]
    voxels = a_cine.voxels.astype(float)
    voxels[phase, 4] = (voxels[phase - 1, 4] + voxels[(phase + 1) % 8, 4]) / 2
    sequence = read(stack)
    assert_same(sequence, replace(a_cine, voxels=voxels))
    assert f"Slice 4 lacks phase {phase}," in sequence.warnings[0]


def test_frames_do_not_shift_when_every_slice_lacks_another_phase(stack, read, a_cine):
    sequence = read([loop[: i + 1] + loop[i + 2 :] for i, loop in enumerate(stack)])
    exact = (sequence.voxels == a_cine.voxels).all((2, 3))
    assert np.array_equal(exact, ~np.eye(8, 6, -1, bool))


def test_a_phase_that_every_slice_lacks_is_named(stack, read, a_cine, assert_same):
    sequence = read([loop[:3] + loop[4:] for loop in stack])
    assert_same(sequence, replace(a_cine, voxels=np.delete(a_cine.voxels, 3, 0)))
    assert "Every slice lacks phase 3," in sequence.warnings[0]


def test_a_missing_middle_slice_is_named_and_filled(stack, read, a_cine, assert_same):
    voxels = a_cine.voxels.astype(float)
    voxels[:, 2] = (voxels[:, 1] + voxels[:, 3]) / 2
    sequence = read(stack[:2] + stack[3:])
    assert_same(sequence, replace(a_cine, voxels=voxels))
    assert "Slice 2 is missing" in sequence.warnings[0]


def test_a_slice_with_its_own_field_of_view_stays_in_place(stack, read, a_cine):
    stack[0] = moved(stack[0], a_cine.index_to_lps[:3] @ (3, 2, 0, 0))
    for image in stack[0]:
        pixels = image.pixel_array[2:, 3:]
        image.PixelData, (image.Rows, image.Columns) = pixels.tobytes(), pixels.shape
    sequence = read(stack)
    np.testing.assert_allclose(sequence.voxels[..., 2:, 3:], a_cine.voxels[..., 2:, 3:], atol=0.05)
    np.testing.assert_allclose(sequence.index_to_lps, a_cine.index_to_lps, atol=1e-3)
    assert "resampled" in sequence.warnings[0]


def test_each_image_is_rescaled_by_its_own_header(stack, read, assert_same):
    stack[1] = changed(stack[1], RescaleSlope=0.5, RescaleIntercept=-10)
    for image in stack[1]:
        image.PixelData = ((image.pixel_array + 10) * 2).tobytes()
    assert_same(read(stack))


def test_without_trigger_times_the_frames_follow_the_instance_numbers(stack, read, assert_same):
    sequence = read([changed(loop, TriggerTime=None) for loop in stack])
    assert_same(sequence)
    assert sequence.times_ms is None
    assert "no trigger times" in sequence.warnings[0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda stack: [loop[:1] for loop in stack], "single frame"),
        (lambda stack: stack[:1], "single slices"),
        (lambda stack: [slower(loop, 10) for loop in stack], "several heartbeats"),
        (lambda stack: [changed(loop, TriggerTime=None, InstanceNumber=1) for loop in stack], "no regular numbering"),
        (lambda stack: stack[:2] + stack[4:], r"missing \(slice 2, 3\)"),
        (lambda stack: [loop[: 5 + 3 * (i % 2)] for i, loop in enumerate(stack)], r"Slice 0 lacks too many phases"),
        (lambda stack: [loop[:2] + loop[5:] for loop in stack], r"Every slice lacks too many phases \(2, 3, 4\)"),
        (lambda stack: [moved(loop, (i * i, -i * i, 0)) for i, loop in enumerate(stack)], "not evenly spaced"),
        (lambda stack: [*stack[:3], *(changed(loop, PatientID="B") for loop in stack[3:])], "more than one patient"),
        (lambda stack: [*stack, *(changed(loop, StudyInstanceUID="1.9") for loop in stack)], "patient or study"),
        (lambda stack: [changed(loop, ImagePositionPatient=None) for loop in stack], "lost their positions"),
        (lambda stack: [changed(stack[0], SOPClassUID=uid.CTImageStorage)], "no DICOM MR images"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_with_its_cause(stack, read, spoil, cause):
    with pytest.raises(Refusal, match=cause):
        read(spoil(stack))


def test_a_compression_that_cannot_be_decoded_is_named(stack, read):
    image = stack[0][0]
    image.file_meta.TransferSyntaxUID = uid.MPEG2MPML
    image.PixelData = pydicom.encaps.encapsulate([b"\xff\xd8" + bytes(40)])
    with pytest.raises(Refusal, match="compressed"):
        read(stack)


def test_a_file_cut_short_in_its_pixels_is_refused(a_cine, tmp_path):
    write_dicom(a_cine, tmp_path)
    path = tmp_path / "slice01_phase02.dcm"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(Refusal, match="Image 11 of series 1 is damaged"):
        read_cine(tmp_path)


def test_files_cut_short_in_their_headers_are_counted(a_cine, tmp_path):
    write_dicom(a_cine, tmp_path)
    for path in tmp_path.glob("slice05*"):
        path.write_bytes(path.read_bytes()[:500])
    assert "unreadable or have no position were left out: 8" in read_cine(tmp_path).warnings[0]


@pytest.mark.parametrize("lost", [{}, {"TriggerTime": None}, {"CardiacNumberOfImages": None, "InstanceNumber": 1}])
def test_a_series_a_phase_is_one_cine(stack, read, assert_same, tmp_path, lost):
    assert_same(read([changed([image], **series(100 + n), **lost) for loop in stack for n, image in enumerate(loop)]))
    assert [(note.images, note.taken) for note in open_exam(tmp_path).notes("103")] == [(6, True)] * 8


@pytest.mark.parametrize("modality", ["MR", "OT"])
def test_secondary_capture_with_its_geometry_is_read(stack, read, assert_same, modality):
    captured = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": modality}
    assert_same(read([changed(loop, **captured) for loop in stack]))


def test_a_captured_copy_does_not_replace_the_cine(stack, read, assert_same):
    stack = [changed(loop, ImageType=["ORIGINAL", "PRIMARY"]) for loop in stack]
    captured = {"SOPClassUID": uid.SecondaryCaptureImageStorage, **series(2)}
    assert_same(read([*stack, *(changed(loop, 50, **captured) for loop in stack)]))


@pytest.mark.parametrize(("phases", "stated"), [(1, 8), (4, 8), (4, 4), (4, None)])
@pytest.mark.parametrize("end", [0, 5])
def test_an_aborted_end_slice_is_left_out_and_named(stack, read, a_cine, end, phases, stated):
    stack[end] = changed(stack[end][:phases], CardiacNumberOfImages=stated)
    sequence = read(stack)
    assert np.array_equal(sequence.voxels, np.delete(a_cine.voxels, end, 1))
    assert sequence.index_to_lps[:, 3] == pytest.approx(a_cine.index_to_lps @ (0, 0, end == 0, 1), abs=1e-3)
    assert f"Slice {end} has only {phases} of 8 phases" in sequence.warnings[0]


def test_an_aborted_middle_slice_counts_as_missing(stack, read):
    first, second = read([*stack[:2], stack[2][:3], *stack[3:]]).warnings
    assert "Slice 2 has only 3 of 8" in first and "Slice 2 is missing" in second


@pytest.mark.parametrize("slices", [[2], range(6)])
@pytest.mark.parametrize(("wrong", "like"), [(5, 4), (4, 5), (1, 0), (7, 6), (7, 0), (5, 2)])
def test_a_repeated_trigger_time_is_put_right_and_named(stack, read, assert_same, slices, wrong, like):
    for index in slices:
        stack[index][wrong].TriggerTime = stack[index][like].TriggerTime
    sequence = read(stack)
    assert_same(sequence)
    assert f"one trigger time for phases {min(wrong, like)} and {max(wrong, like)}" in sequence.warnings[0]


@pytest.mark.parametrize(("wrong", "like"), [(7, 12), (0, 12), (12, 0), (12, 3)])
def test_one_stray_trigger_time_is_not_the_start_of_another_beat(stack, read, a_cine, wrong, like):
    def image(loop, n):
        time_ms = 37.5 * (like if n == wrong and loop is stack[2] else n)
        return changed([loop[n // 3]], n % 3, InstanceNumber=n, TriggerTime=time_ms, CardiacNumberOfImages=24)[0]

    sequence = read([[image(loop, n) for n in range(24)] for loop in stack])
    assert np.array_equal(sequence.voxels[::3], a_cine.voxels) and "one trigger time" in sequence.warnings[0]


def real_time(loop, first, count, restarting=True, **elements):
    """Each beat is brighter than the last, and starts a little later after its R wave."""
    return [
        changed(
            [loop[n % 8]],
            10 * (n // 8),
            InstanceNumber=n,
            TriggerTime=112.5 * (n % 8) + 20 * (n // 8) if restarting else 112.5 * n,
            CardiacNumberOfImages=count,
            **elements,
        )[0]
        for n in range(first, first + count)
    ]


@pytest.mark.parametrize(("first", "count", "beat"), [(0, 24, 2), (0, 19, 1), (0, 11, 0), (5, 16, 1)])
def test_one_whole_beat_of_a_real_time_cine_is_used_and_named(stack, read, a_cine, first, count, beat):
    sequence = read([real_time(loop, first, count) for loop in stack])
    assert np.array_equal(sequence.voxels, a_cine.voxels + 10 * beat)
    assert sequence.beat_ms == 900 and f"beat {beat} of slice 0" in sequence.warnings[0]


def test_trigger_times_that_run_on_through_several_beats_are_cut_at_the_first(stack, read, assert_same):
    assert_same(read([real_time(loop, 0, 30, restarting=False, NominalInterval=900) for loop in stack]))


@pytest.mark.parametrize("stated", [{"NominalInterval": 900}, {"HeartRate": 67}, {"HeartRate": 120}, {}])
def test_part_of_a_beat_keeps_its_true_times_and_length(stack, read, a_cine, stated):
    sequence = read([changed(loop[1:7], **stated) for loop in stack])
    assert sequence.times_ms == pytest.approx(a_cine.times_ms[1:7])
    assert sequence.beat_ms == pytest.approx(900, abs=15)


def test_real_time_beats_of_different_lengths_are_matched_by_phase(stack, read, a_cine):
    loops = [real_time(loop, 0, 20) for loop in stack]
    del loops[3][15], loops[3][7]
    sequence = read(loops)
    assert np.array_equal(np.delete(sequence.voxels, 3, 1), np.delete(a_cine.voxels, 3, 1) + 10)
    assert len(sequence.warnings) == 1 and sequence.frames == 8


def test_a_repeat_whose_images_each_have_their_own_time_is_not_a_second_beat(stack, read, assert_same):
    earlier = slower(changed(stack[2], 50), 0.8)
    for minute, loop in enumerate([earlier, stack[2]]):
        for phase, image in enumerate(loop):
            image.AcquisitionTime = f"100{minute}00.{phase}"
    sequence = read([earlier, *stack])
    assert_same(sequence)
    assert "the later scan" in sequence.warnings[0]
