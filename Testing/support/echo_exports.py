"""An echo written as the scanners' software writes it, for trying the readers where no real file is at hand."""

import struct
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from scipy.ndimage import map_coordinates

from cardiac4d.core.images import ImageSequence
from cardiac4d.io.kretz import Sweep

Items = dict[tuple[int, int], bytes]  # by group and element


def qlab_dataset(sequence: ImageSequence) -> Dataset:
    """As QLAB's Cartesian export, which has no UIDs and keeps only the spacing of the geometry."""
    dataset = _ultrasound("1.2.840.113543.6.6.1.3.10002", "Philips Medical Systems", sequence.voxels)
    dataset.NumberOfFrames = sequence.frames
    dataset.PhysicalUnitsXDirection = dataset.PhysicalUnitsYDirection = 3
    dataset.PhysicalDeltaX, dataset.PhysicalDeltaY, slice_cm = map(float, sequence.spacing_mm / 10)
    if sequence.times_ms is not None:
        dataset.FrameTime = f"{sequence.times_ms[1] - sequence.times_ms[0]:g}"
    dataset.add_new(0x30010010, "LO", "Philips3D")
    dataset.add_new(0x30011001, "UL", sequence.slices)
    dataset.add_new(0x30011003, "FD", slice_cm)
    return dataset


def kretz_items(sequence: ImageSequence, sweep: Sweep, frame: int = 0) -> Items:
    """The frame as this probe, at the origin, would sample it."""
    phi, theta, r = np.meshgrid(sweep.phi, sweep.theta, sweep.radii_mm, indexing="ij")
    b = sweep.pivot_mm
    x, y = r * np.sin(theta), -(r * np.cos(theta) - b) * np.sin(phi)
    z = b * (1 - np.cos(phi)) + r * np.cos(theta) * np.cos(phi)
    indices = np.tensordot(np.linalg.inv(sequence.index_to_lps), [-x, -y, z, np.ones_like(z)], 1)
    step_mm = sweep.radii_mm[1] - sweep.radii_mm[0]
    return {
        **{(0xC000, axis): struct.pack("<H", size) for axis, size in enumerate(r.shape[::-1], 1)},
        (0xC100, 1): struct.pack("<d", step_mm / 1e3),
        (0xC200, 1): struct.pack("<d", sweep.radii_mm[0] / step_mm),
        (0xC200, 2): struct.pack("<d", -b / step_mm),
        (0xC300, 1): (sweep.phi + np.pi / 2).astype("<f8").tobytes(),
        (0xC300, 2): (sweep.theta + np.pi / 2).astype("<f8").tobytes(),
        (0xD000, 1): map_coordinates(sequence.voxels[frame], indices[2::-1], order=1).tobytes(),
    }


def kretz_bytes(items: Items) -> bytes:
    return b"KRETZFILE 1.0   " + b"".join(struct.pack("<HHI", *tag, len(data)) + data for tag, data in items.items())


def kretz_dataset(items: Items) -> Dataset:
    """A screenshot, with the volume behind it."""
    dataset = _ultrasound(uid.UltrasoundImageStorage, "Kretztechnik", np.zeros((8, 8), np.uint8))
    dataset.add_new(0x7FE10011, "LO", "KRETZ_US")
    dataset.add_new(0x7FE11101, "OB", kretz_bytes(items))
    return dataset


def write_4dview(sequence: ImageSequence, folder: Path) -> None:
    """Without loss, and with no ruler."""
    import av

    (folder / "video").mkdir(parents=True)
    (folder / "scale.txt").write_text(" ".join(map(str, sequence.spacing_mm)), "utf-8")
    for number, volume in enumerate(sequence.voxels, 1):
        with av.open(str(folder / "video" / f"time{number}.avi"), "w") as container:
            stream = container.add_stream("ffv1", 25)
            codec = stream.codec_context
            codec.height, codec.width, codec.pix_fmt = volume.shape[1], volume.shape[2], "gray"
            for image in volume:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
            container.mux(stream.encode())


def _ultrasound(sop_class: str, maker: str, pixels: np.ndarray) -> Dataset:
    dataset = Dataset()
    dataset.preamble, dataset.file_meta = bytes(128), FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality, dataset.Manufacturer = sop_class, "US", maker
    dataset.Rows, dataset.Columns = pixels.shape[-2:]
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 8, 8, 7, 0
    dataset.PixelData = pixels.tobytes()
    return dataset
