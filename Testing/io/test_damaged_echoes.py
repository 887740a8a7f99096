"""Every cut of a file is refused. Scattered damage is refused too, or else leaves an echo that passes every check."""

import numpy as np
import pytest
import SimpleITK as sitk
from echo_exports import kretz_bytes, kretz_dataset, kretz_items, qlab_dataset, write_4dview

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.echo import is_echo_format, read_echo
from cardiac4d.io.feecho4d import read_case, write_case
from cardiac4d.io.kretz import Sweep

ECHO = ImageSequence(np.random.default_rng(0).integers(30, 99, (2, 16, 16, 16), np.uint8), np.diag([0.9, 0.9, 0.9, 1]))
SWEEP = Sweep(np.linspace(-0.4, 0.4, 8), np.linspace(-0.4, 0.4, 8), np.arange(4, 16, 0.6), -2.0)
ITEMS = kretz_items(ECHO, SWEEP)
HEADER_BYTES = 600


def metaimage(compressed):
    image = sitk.GetImageFromArray(ECHO.voxels, isVector=False)
    return lambda path: sitk.WriteImage(image, path, compressed)


WRITERS = {
    "a.vol": lambda path: path.write_bytes(kretz_bytes(ITEMS)),
    "kretz.dcm": kretz_dataset(ITEMS).save_as,
    "qlab.dcm": qlab_dataset(ECHO).save_as,
    "plain.mha": metaimage(False),
    "packed.mha": metaimage(True),
}


def cuts(data, random, count):
    ends = [
        0,
        *random.integers(min(HEADER_BYTES, len(data) - 1), size=count),
        *random.integers(len(data) - 1, size=count),
    ]
    return [data[:end] for end in ends]


def corruptions(data, random, count):
    for trial in range(count):
        damaged = np.frombuffer(data, np.uint8).copy()
        at = random.integers(min(HEADER_BYTES, len(data)) if trial % 4 else len(data))
        part = damaged[at : at + random.choice([1, 1, 4, 64, len(data)])]
        part[:] = random.choice([0, 255]) if trial % 3 == 0 else random.integers(256, size=len(part))
        yield damaged.tobytes()


def outcome(read, path):
    try:
        return read(path)
    except Refusal as refusal:
        assert ": " in str(refusal) and str(refusal).endswith(".") and "\n" not in str(refusal)
        return None


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, capfd, name):
    WRITERS[name](path := tmp_path / name)
    assert outcome(read_echo, path)
    for data in cuts(path.read_bytes(), np.random.default_rng(1), 60):
        path.write_bytes(data)
        is_echo_format(path)
        assert outcome(read_echo, path) is None, len(data)
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WRITERS)
def test_a_corrupted_file_never_crashes_its_reader(tmp_path, capfd, name):
    WRITERS[name](path := tmp_path / name)
    refused = 0
    for data in corruptions(path.read_bytes(), np.random.default_rng(2), 150):
        path.write_bytes(data)
        is_echo_format(path)
        sequence = outcome(read_echo, path)
        refused += sequence is None
        if sequence and name == "packed.mha":  # the only one with a checksum
            np.testing.assert_array_equal(sequence.voxels.ravel(), ECHO.voxels.ravel())
    assert refused > 20 and capfd.readouterr().err == ""


def test_a_damaged_video_is_refused_unless_every_slice_is_still_there(tmp_path):
    pytest.importorskip("av")
    write_4dview(ECHO, tmp_path)
    video, random = tmp_path / "video" / "time2.avi", np.random.default_rng(3)
    whole = video.read_bytes()
    for data in cuts(whole, random, 15):
        video.write_bytes(data)
        sequence = outcome(read_echo, tmp_path)
        assert sequence is None or np.array_equal(sequence.voxels, ECHO.voxels)
    for data in corruptions(whole, random, 30):
        video.write_bytes(data)
        sequence = outcome(read_echo, tmp_path)
        assert sequence is None or sequence.voxels.shape == ECHO.voxels.shape


@pytest.mark.parametrize("name", ["a_info.cfg", "mask/a_slice002time001.png"])
def test_a_damaged_case_is_refused_unless_its_masks_and_size_are_whole(tmp_path, name):
    masks = np.uint8(np.random.default_rng(4).choice([0, 127, 255], (1, 3, 16, 16)))
    write_case(RadialCase("a", masks, masks, np.ones((1, 3), bool), (0.25, 0.25)), tmp_path)
    whole, random = (tmp_path / name).read_bytes(), np.random.default_rng(5)
    for data in [*(whole[:end] for end in range(len(whole))), *corruptions(whole, random, 60)]:
        (tmp_path / name).write_bytes(data)
        if case := outcome(read_case, tmp_path):
            np.testing.assert_array_equal(case.masks[:, :3], masks)
            assert case.pixel_mm == (0.25, 0.25) or len(data) == len(whole)
