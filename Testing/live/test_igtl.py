import numpy as np
import pyigtl
import pytest

from cardiac4d.live.feed import slices_of
from cardiac4d.live.igtl import MAX_BODY_BYTES, MessageReader, pack
from cardiac4d.live.protocol import SliceMessage

PIXELS = np.arange(120, dtype=np.int16).reshape(1, 10, 12)
LPS = np.array([[0, 2, 0, 10], [3, 0, 0, -20], [0, 0, 8, 30], [0, 0, 0, 1.0]])


def packed(stamp_s=1.0, pixels=PIXELS, matrix=LPS, system="lps"):
    return pyigtl.ImageMessage(pixels, matrix, system, stamp_s, "IMAGE").pack()


def read(data, size=None):
    reader, size = MessageReader(), size or len(data)
    return [message for start in range(0, len(data), size) for message in reader.read(data[start : start + size])]


def with_size(data, size):
    return data[:42] + size.to_bytes(8, "big") + data[50:]


@pytest.mark.parametrize(("system", "matrix"), [("lps", LPS), ("ras", np.diag([-1, -1, 1, 1]) @ LPS)])
def test_a_slice_lies_in_the_same_place_whichever_system_names_it(system, matrix):
    [message] = read(packed(matrix=matrix, system=system))
    assert np.array_equal(message.voxels, PIXELS)
    assert np.allclose(message.index_to_lps, LPS)


def test_what_is_packed_is_in_ras_and_of_a_type_that_the_protocol_has():
    data = pack(SliceMessage(5.5, PIXELS.astype(np.int64), LPS), "Slice")
    plain = pyigtl.ImageMessage()
    plain.unpack(plain.parse_header(data[:58]), data[58:])
    assert (plain.world_coordinate_system, plain.timestamp) == ("ras", 5.5)
    assert np.allclose(plain.ijk_to_world_matrix[:3, 3], [-10, 20, 30])
    assert np.array_equal(plain.image, PIXELS)


def test_a_version_2_header_with_metadata_and_a_sender_without_checksums_are_understood():
    rich = pyigtl.ImageMessage(PIXELS, LPS, timestamp=2)
    rich.header_version, rich.metadata = 2, {"MRMLNodeName": "IMAGE"}
    unchecked = packed(3)[:50] + bytes(8) + packed(3)[58:]
    assert [message.stamp_s for message in read(rich.pack() + unchecked)] == [2, 3]


def test_other_types_of_message_are_passed_over_without_complaint():
    unknown = pyigtl.StringMessage("x" * 500).pack().replace(b"STRING", b"NOVEL1")
    others = pyigtl.TransformMessage().pack() + pyigtl.StringMessage("IMAGE").pack() + unknown
    assert [message.stamp_s for message in read(others + packed(1) + others + packed(2))] == [1, 2]


@pytest.mark.parametrize("chunk", [1, 7, 61, None])
@pytest.mark.parametrize(
    "bad",
    [
        np.random.default_rng(0).bytes(1000),
        bytes(500),
        b"\xff",
        packed()[:-1] + b"\xff",
        packed()[:200],
        packed()[:30],
        with_size(packed(), MAX_BODY_BYTES + 1),
        with_size(packed(), MAX_BODY_BYTES),
        with_size(pyigtl.TransformMessage().pack(), 10**6),
        with_size(packed()[:50] + bytes(8), 5) + b"short",
    ],
    ids=["noise", "zeros", "a byte", "checksum", "cut", "cut header", "huge", "false size", "false other", "no image"],
)
def test_a_malformed_message_counts_once_and_costs_no_good_one(bad, chunk):
    messages = read(packed(1) + bad + packed(2) + packed(3), chunk)
    assert [message and message.stamp_s for message in messages] == [1, None, 2, 3]


def test_endless_garbage_is_not_kept():
    reader = MessageReader()
    assert [message for _ in range(100) for message in reader.read(b"IMAGE junk" * 1000)] == [None]
    assert len(reader._bytes) < 100


def test_a_message_of_several_slices_gives_each_its_place():
    [message] = read(packed(pixels=np.concatenate([PIXELS, PIXELS + 1])))
    assert [(live.pixels[0, 0], live.index_to_lps[2, 3]) for live in slices_of(message)] == [(0, 30), (1, 38)]


def test_big_endian_pixels_come_out_native():
    [live] = slices_of(SliceMessage(0, PIXELS.astype(">i2"), LPS))
    assert live.pixels.dtype.isnative
    assert np.array_equal(live.pixels, PIXELS[0])


def test_a_slice_that_pyigtl_sends_across_the_first_axis_keeps_its_place():
    [message] = read(packed(pixels=PIXELS[0]))
    [live] = slices_of(message)
    assert live.pixels[4, 7] == PIXELS[0, 4, 7]
    assert np.allclose(live.index_to_lps @ [7, 4, 0, 1], LPS @ [0, 7, 4, 1])


@pytest.mark.parametrize(
    ("voxels", "matrix"),
    [
        (np.full((1, 10, 12), np.nan), LPS),
        (np.zeros((1, 10, 12, 3)), LPS),
        (np.zeros((1, 1, 1)), LPS),
        (np.zeros((0, 10, 12)), LPS),
        (np.zeros((1, 10, 2000)), LPS),
        (np.zeros((200, 10, 12)), LPS),
        (PIXELS, LPS * np.nan),
        (PIXELS, LPS / 1000),
        (PIXELS, LPS[:, [0, 0, 2, 3]]),
    ],
)
def test_what_cannot_be_a_grey_slice_in_millimetres_gives_none(voxels, matrix):
    assert slices_of(SliceMessage(0, voxels, matrix)) == []
