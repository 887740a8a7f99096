import numpy as np
import pytest
from echo_exports import qlab_dataset
from pydicom import Dataset, uid

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.echo import is_echo_format, read_echo

VOXELS = np.random.default_rng(0).integers(0, 256, (3, 17, 19, 21), np.uint8)
ECHO = ImageSequence(VOXELS, np.diag([-0.5, -0.6, 0.7, 1]), np.array([0, 41.5, 83]))


def implicit(dataset):
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset[0x30010010].value = "not in any dictionary"


def as_text(dataset):
    dataset.add_new(0x30011001, "IS", "17")
    dataset.add_new(0x30011003, "DS", "0.070000")
    implicit(dataset)


def bare(dataset):
    implicit(dataset)
    dataset.preamble = None
    del dataset.SOPClassUID, dataset.Modality


def in_a_region(dataset):
    dataset.SequenceOfUltrasoundRegions = [region := Dataset()]
    region.PhysicalDeltaX, region.PhysicalDeltaY = dataset.PhysicalDeltaX, dataset.PhysicalDeltaY
    del dataset.PhysicalDeltaX, dataset.PhysicalDeltaY


def saved(change, path):
    change(dataset := qlab_dataset(ECHO))
    dataset.save_as(path)
    return path


@pytest.mark.parametrize("change", [len, implicit, as_text, bare, in_a_region])
def test_a_qlab_export_is_4d_in_mm_and_ms(assert_same, tmp_path, change):
    sequence = read_echo(saved(change, tmp_path / "IM_0001"))
    assert_same(sequence, ECHO)
    assert sequence.times_ms.tolist() == [0, 41.5, 83] and is_echo_format(tmp_path / "IM_0001")


def native(maker):
    def change(dataset):
        dataset.remove_private_tags()
        dataset.SOPClassUID, dataset.Manufacturer = uid.UltrasoundMultiFrameImageStorage, maker

    return change


def test_the_one_volume_in_a_folder_is_found_and_a_second_is_not_guessed_between(assert_same, tmp_path):
    saved(native("Philips"), tmp_path / "IM1")
    saved(len, tmp_path / "IM2")
    assert_same(read_echo(tmp_path), ECHO)
    saved(len, tmp_path / "IM3")
    with pytest.raises(Refusal, match="2 ultrasound volumes"):
        read_echo(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Dataset.remove_private_tags, "lost its private tags"),
        (lambda dataset: dataset.pop(0x30011003), "lost its private tags"),
        (lambda dataset: dataset.pop("PhysicalDeltaY"), "size in centimetres"),
        (lambda dataset: dataset.update({"PhysicalUnitsXDirection": 4}), "size in centimetres"),
        (lambda dataset: dataset.update({"NumberOfFrames": 2}), "damaged"),
        (lambda dataset: dataset.update({"NumberOfFrames": 10**6}), "past the limit"),
        (lambda dataset: dataset.update({"SamplesPerPixel": 3}), "not 8-bit grey"),
        (native("Philips Medical Systems"), "save it as Cartesian DICOM"),
        (native("GE Vingmed Ultrasound"), "from a Vivid"),
        (native("Kretztechnik"), "keep private tags"),
        (native("SIEMENS"), "with the maker's software"),
    ],
)
def test_other_ultrasound_is_refused_with_how_to_export_it(tmp_path, spoil, message):
    assert is_echo_format(saved(spoil, tmp_path / "a.dcm").parent)
    with pytest.raises(Refusal, match=message):
        read_echo(tmp_path / "a.dcm")


def test_a_cine_mri_is_not_an_echo(a_cine, tmp_path):
    write_dicom(a_cine, tmp_path)
    assert not is_echo_format(tmp_path)
    with pytest.raises(Refusal, match="not ultrasound"):
        read_echo(tmp_path)
