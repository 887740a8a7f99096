import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import open_exam, read_headers
from cardiac4d.io.dicom.pixels import read_pixels
from cardiac4d.io.dicom.survey import survey
from cardiac4d.io.image_archive import load_images, save_images


def test_every_form_gives_the_same_cine_quietly_and_leaves_no_file(
    form, stack, a_cine, assert_same, tmp_path, tmp_path_factory, monkeypatch, capfd, caplog
):
    path = form(stack, tmp_path)
    capfd.readouterr(), caplog.clear()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("temporary")))
    sequence = read_cine(path)
    assert_same(sequence)
    assert sequence.times_ms == pytest.approx(a_cine.times_ms)
    assert [warning for warning in sequence.warnings if "scanned more than once" not in warning] == []
    assert (*capfd.readouterr(), caplog.text, *scratch.iterdir()) == ("", "", "")


@pytest.mark.parametrize("name", ["RLE", "jp2klossless", "jpeg_ls_lossless", "bigendian", "implicit", "expb"])
def test_pydicoms_own_samples_decode_to_their_plain_twin(name):
    samples = Path(pydicom.__file__).parent / "data" / "test_files"
    ((_, pixels),) = read_pixels(survey(samples / f"MR_small_{name}.dcm").images)
    assert np.array_equal(pixels, pydicom.dcmread(samples / "MR_small.dcm").pixel_array)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
def test_compressed_images_of_twelve_unsigned_bits_are_rescaled_once(stack, read, make, a_cine, tmp_path, syntax):
    twelve = {"PixelRepresentation": 0, "BitsStored": 12, "HighBit": 11, "RescaleSlope": 2, "RescaleIntercept": 0}
    loops = [[make.compressed(image, syntax, tmp_path) for image in make.changed(loop, **twelve)] for loop in stack[:2]]
    assert np.array_equal(read(loops).voxels, 2 * a_cine.voxels[:, :2])


def test_each_enhanced_frame_is_rescaled_by_its_own_group(stack, read, make, a_cine):
    files = [make.enhanced(loop) for loop in stack]
    scale = pydicom.Dataset()
    scale.RescaleSlope, scale.RescaleIntercept = 2, 5
    files[1].PerFrameFunctionalGroupsSequence[3].PixelValueTransformationSequence = [scale]
    expected = a_cine.voxels.copy()
    expected[3, 1] = 2 * expected[3, 1] + 5
    assert np.array_equal(read([files]).voxels, expected)


def test_enhanced_frames_without_trigger_times_follow_their_temporal_positions(stack, read, make, assert_same):
    files = [make.enhanced(loop[::-1], timed=False) for loop in stack]
    for file in files:
        for turn, frame in enumerate(reversed(file.PerFrameFunctionalGroupsSequence), 1):
            frame.FrameContentSequence[0].TemporalPositionIndex = turn
    sequence = read([files])
    assert_same(sequence)
    assert sequence.times_ms is None


def test_the_phase_frames_of_an_enhanced_file_are_left_out(stack, read, make, assert_same):
    phase = [make.changed(loop, 50, ImageType=["ORIGINAL", "PRIMARY", "P", "FFE"]) for loop in stack]
    assert_same(read([[make.enhanced([image for loop in phase + stack for image in loop])]]))


def test_an_enhanced_slice_scanned_again_in_its_series_replaces_the_first(stack, read, make, assert_same):
    files = [make.enhanced(loop, InstanceNumber=2 + index) for index, loop in enumerate(stack)]
    sequence = read([files, [make.enhanced(make.changed(stack[2], 50), InstanceNumber=1)]])
    assert_same(sequence)
    assert "Slice 2 was scanned more than once; the later" in sequence.warnings[0]


def test_zips_in_a_folder_are_opened_only_where_no_image_lies_loose(stack, make, tmp_path, assert_same):
    (tmp_path / "exam").mkdir()
    for number, half in enumerate((stack[:3], stack[3:])):
        make.zipped(make.classic(half, tmp_path / str(number)), tmp_path / "exam" / f"{number}.zip")
    assert_same(read_cine(tmp_path / "exam"))
    make.classic([make.changed(loop, PatientID="B") for loop in stack], tmp_path / "exam")
    assert_same(read_cine(tmp_path / "exam"))


def test_a_zip_needs_no_extension(a_folder, make, tmp_path, assert_same):
    assert_same(read_cine(make.zipped(a_folder, tmp_path / "download")))


def test_a_zip_with_a_password_is_refused_with_the_remedy(a_folder, make, tmp_path):
    data = bytearray(make.zipped(a_folder, tmp_path / "exam.zip").read_bytes())
    data[data.rindex(b"PK\1\2") + 8] |= 1
    (tmp_path / "exam.zip").write_bytes(data)
    with pytest.raises(Refusal, match="has a password: unpack"):
        read_cine(tmp_path / "exam.zip")


@pytest.mark.parametrize("name", ["shuffled numbers", "zip", "zip of Enhanced", "Enhanced, one file"])
def test_each_image_leads_back_to_its_source_header(stack, make, a_cine, tmp_path, name):
    save_images(read_cine(make.forms[name](stack, tmp_path)), tmp_path / "images.npz")
    source = load_images(tmp_path / "images.npz").sources[5][2]
    (header,) = read_headers([source])
    if "Enhanced" in name:
        frame = header.PerFrameFunctionalGroupsSequence[source.frame_number - 1]
        position = frame.PlanePositionSequence[0].ImagePositionPatient
        trigger_ms = frame.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime
    else:
        position, trigger_ms = header.ImagePositionPatient, header.TriggerTime
        assert source.frame_number is None
    assert (*position, trigger_ms) == pytest.approx((*a_cine.index_to_lps[:3] @ (0, 0, 2, 1), a_cine.times_ms[5]))
    assert "PixelData" not in header and not source.resampled


def test_an_image_that_was_filled_in_has_no_source(stack, read):
    del stack[4][3]
    assert [source is None for source in read(stack).sources[3]] == [False] * 4 + [True, False]


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({"PatientSize": 1.72, "PatientWeight": 68.5, "NominalInterval": 905}, (172, 68.5, 905)),
        ({"PatientSize": 172, "HeartRate": 64}, (172, None, 937.5)),
        ({"PatientSize": 0, "PatientWeight": 999, "HeartRate": 120}, (None, None, None)),
    ],
)
def test_the_patients_size_and_beat_are_read_where_they_are_plausible(stack, read, make, stated, expected):
    sequence = read([make.changed(loop, **stated) for loop in stack])
    assert (sequence.height_cm, sequence.weight_kg, sequence.beat_ms) == expected


def test_a_list_of_files_is_read_with_only_what_slicer_bundles(a_folder, assert_same):
    assert_same(open_exam(list(a_folder.iterdir())).read())
    script = (
        "import sys; sys.modules.update(nibabel=None, nrrd=None, torch=None); from pathlib import Path;"
        "from cardiac4d.io.cine import read_cine; print(read_cine(Path(sys.argv[1])).slices)"
    )
    assert subprocess.run([sys.executable, "-c", script, a_folder], capture_output=True).stdout.strip() == b"6"
