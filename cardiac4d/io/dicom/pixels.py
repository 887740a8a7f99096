"""The pixels of chosen images. Each file is read once, however many of its frames are wanted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import get_decoder

from cardiac4d.core.errors import Refusal
from cardiac4d.io.dicom.header import Files, Header, body
from cardiac4d.io.dicom.images import Image
from cardiac4d.io.dicom.jpeg import JPEG_SYNTAXES, decode_jpegs
from cardiac4d.io.reading import decoding, read_at_most

_END_OF_IMAGE = b"\xff\xd9"  # in every kind of JPEG


def read_pixels(images: Iterable[Image]) -> Iterator[tuple[Image, np.ndarray]]:
    """Each image, in no set order, with its (rows, columns): rescaled, and brighter for more signal."""
    by_file = defaultdict(list)
    for image in dict.fromkeys(images):
        if image.pixels is None:
            by_file[image.header].append(image)
        else:
            yield image, image.pixels
    jpegs: list[tuple[Image, bytes]] = []
    with Files() as files:
        for header, wanted in by_file.items():
            with decoding(_damaged(wanted[0])):
                data = _pixel_data(files, header)
                if header.syntax in JPEG_SYNTAXES:
                    frames = list(generate_frames(data, number_of_frames=header.frames))
                    if len(frames) != header.frames or not all(_END_OF_IMAGE in frame for frame in frames):
                        raise ValueError("cut short")
                    jpegs += [(image, frames[max(image.frame - 1, 0)]) for image in wanted]
                    continue
                stored = get_decoder(header.syntax).as_array(data, **_format(header))[0].reshape(-1, *wanted[0].shape)
            for image in wanted:
                yield image, _shown(image, stored[max(image.frame - 1, 0)])
    if jpegs:
        yield from _decoded(jpegs)


def _decoded(jpegs: list[tuple[Image, bytes]]) -> Iterator[tuple[Image, np.ndarray]]:
    try:
        arrays = decode_jpegs([(image.header, frame) for image, frame in jpegs])
    except OSError as error:
        raise Refusal(
            "The JPEG decoder could not run: check that SimpleITK is installed, and that the temporary folder has room."
        ) from error
    for (image, _), pixels in zip(jpegs, arrays, strict=True):
        if pixels is None or pixels.shape != image.shape:
            raise Refusal(_damaged(image))
        yield image, _shown(image, pixels)


def _damaged(image: Image) -> str:
    return f"Image {image.instance[0]} of series {image.series.number} is damaged or cut short: export it again."


def _pixel_data(files: Files, header: Header) -> bytes:
    packed = header.syntax in (*JPEG_SYNTAXES, uid.RLELossless)
    if not packed and header.syntax not in uid.UncompressedTransferSyntaxes:
        raise Refusal("The DICOM images are compressed in a way that cannot be decoded: export them uncompressed.")
    dataset = header.dataset
    row = dataset.Columns * dataset.BitsAllocated // 8
    size = header.frames * dataset.Rows * row
    with files.open(*header.place) as file:
        opened = body(file)
        assert opened and header.pixels_at
        stream = opened[1]
        stream.read(header.pixels_at - stream.tell())  # a zip's checksum is only tested if every byte is read
        element = stream.read(8 if dataset.original_encoding[0] else 12)
        length = int.from_bytes(element[-4:], "little" if header.syntax.is_little_endian else "big")
        if not packed and not size <= length < size + max(row, 2):
            raise ValueError("the header's size is not the pixels'")
        data = read_at_most(stream, 2 * size + 2**20)
    return data if packed else data[:size]


def _format(header: Header) -> dict[str, Any]:
    dataset = header.dataset
    return {
        "rows": dataset.Rows,
        "columns": dataset.Columns,
        "number_of_frames": header.frames,
        "samples_per_pixel": 1,
        "bits_allocated": dataset.BitsAllocated,
        "bits_stored": dataset.BitsStored,
        "pixel_representation": dataset.PixelRepresentation,
        "photometric_interpretation": dataset.PhotometricInterpretation,
        "pixel_keyword": "PixelData",
    }


def _shown(image: Image, pixels: np.ndarray) -> np.ndarray:
    if image.rescale != (1, 0):
        pixels = pixels.astype(np.float32) * image.rescale[0] + image.rescale[1]
    return pixels.max() - pixels if image.header.dataset.PhotometricInterpretation == "MONOCHROME1" else pixels
