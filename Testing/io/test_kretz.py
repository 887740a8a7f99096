import struct
from dataclasses import replace

import numpy as np
import pytest
from echo_exports import kretz_bytes, kretz_dataset, kretz_items
from pydicom import encaps, uid

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.echo import read_echo
from cardiac4d.io.kretz import Sweep

SWEEP = Sweep(np.linspace(-0.5, 0.4, 41), np.linspace(-0.45, 0.55, 51), np.arange(16, 60, 0.5), -10.0)
CENTRE_LPS, RADIUS_MM = np.array([-4.0, 5.0, 41.0]), 9.0
VOXELS = (0xD000, 1)


@pytest.fixture(scope="module")
def ball():
    matrix = np.diag([0.4, 0.4, 0.4, 1])
    matrix[:3, 3] = CENTRE_LPS - 0.4 * 30
    distances = 0.4 * np.linalg.norm(np.indices((61, 61, 61)) - 30, axis=0)
    return ImageSequence(np.uint8(200 * np.clip(RADIUS_MM + 0.5 - distances, 0, 1))[None], matrix)


@pytest.fixture(scope="module")
def items(ball):
    return kretz_items(ball, SWEEP)


def read(items, folder):
    (folder / "a.vol").write_bytes(kretz_bytes(items))
    return read_echo(folder / "a.vol")


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"phi": SWEEP.phi[::-1], "theta": np.tan(SWEEP.theta)},
        {"pivot_mm": 20.0, "phi": 1.9 * SWEEP.phi},
    ],
)
def test_a_ball_keeps_its_volume_and_its_place(ball, tmp_path, change):
    sequence = read(kretz_items(ball, replace(SWEEP, **change)), tmp_path)
    weights = sequence.voxels[0] / 200
    assert weights.sum() * sequence.spacing_mm.prod() == pytest.approx(4 / 3 * np.pi * RADIUS_MM**3, rel=0.005)
    centre = (np.indices(weights.shape)[::-1] * weights).sum((1, 2, 3)) / weights.sum()
    assert (sequence.index_to_lps @ [*centre, 1])[:3] == pytest.approx(CENTRE_LPS, abs=0.03)
    assert (sequence.kind, sequence.frames) == ("kretz", 1)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.JPEGBaseline8Bit])
def test_it_is_the_same_within_dicom(items, assert_same, tmp_path, syntax):
    dataset = kretz_dataset(items | {(0x0110, 1): b"od"})
    dataset.file_meta.TransferSyntaxUID = syntax
    if syntax.is_compressed:
        dataset.PixelData = encaps.encapsulate([b"\xff\xd8 a screenshot \xff\xd9"])
    dataset.save_as(tmp_path / "IM1")
    assert_same(read_echo(tmp_path / "IM1"), read(items, tmp_path))


@pytest.mark.parametrize("spacing", [0.4, 0.0004])
def test_one_without_angles_is_cartesian(items, tmp_path, spacing):
    plain = {tag: data for tag, data in items.items() if tag[0] != 0xC300}
    sequence = read(plain | {(0x10, 0x22): struct.pack("<d", spacing)}, tmp_path)
    assert sequence.voxels.tobytes() == items[VOXELS] and sequence.voxels.shape == (1, 41, 51, 88)
    assert sequence.spacing_mm == pytest.approx([0.4] * 3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda items: {(0xD100, 1) if tag == VOXELS else tag: data for tag, data in items.items()}, "compression set"),
        (lambda items: items | {VOXELS: items[VOXELS][:5000]}, "compression set to None"),
        (lambda items: items | {VOXELS: items[VOXELS] * 2}, "more than one"),
        (lambda items: items | {(0xC300, 1): b""}, "damaged"),
        (lambda items: items | {(0xC300, 1): b"", (0xC300, 2): b""}, "no size"),
        (lambda items: items | {(0xC100, 1): struct.pack("<d", 0.5)}, "damaged"),
        (lambda items: items | {(0xC000, 1): b"\xff\xff"}, "past the limit"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_its_cause(items, tmp_path, spoil, message):
    with pytest.raises(Refusal, match=message):
        read(spoil(items), tmp_path)
