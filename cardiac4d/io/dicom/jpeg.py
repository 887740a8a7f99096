"""JPEG, JPEG-LS and JPEG 2000 images, decoded by the GDCM in SimpleITK.

GDCM reads only files, and damaged data can make it abort. So this file runs as a child process, on a temporary folder
of images that have no header but their format.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from cardiac4d.io.dicom.header import Header

# JPEG baseline, extended and lossless; JPEG-LS; JPEG 2000; High-Throughput JPEG 2000.
JPEG_SYNTAXES = tuple(f"1.2.840.10008.1.2.4.{number}" for number in (50, 51, 57, 70, 80, 81, 90, 91, 201, 202, 203))
_FORMAT = ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation")


def decode_jpegs(images: list[tuple["Header", bytes]]) -> list[np.ndarray | None]:
    """The stored values of each image, in order, or None where it is damaged."""
    with TemporaryDirectory(prefix="cardiac4d-") as name:
        paths = [Path(name, f"{index:06d}.dcm") for index in range(len(images))]
        for path, (header, frame) in zip(paths, images, strict=True):
            _write(path, header, frame)
        child = subprocess.run(
            [sys.executable, "-P", __file__, name],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120 + len(images),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        _, *complaints = child.stderr.split(b"\0")
        if not complaints or b"OSError" in complaints[-1]:
            raise OSError("the decoder could not start, or write")
        # Where the data runs out or goes astray, the JPEG library says so, and makes up the rest.
        sound = {index for index, complaint in enumerate(complaints[:-1]) if b"Corrupt JPEG" not in complaint}
        return [np.load(path.with_suffix(".npy")) if index in sound else None for index, path in enumerate(paths)]


def _write(path: Path, header: "Header", frame: bytes) -> None:
    from pydicom import Dataset, FileMetaDataset, uid
    from pydicom.encaps import encapsulate

    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = header.syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2"
    for keyword in _FORMAT:
        setattr(dataset, keyword, header.dataset.get(keyword))
    dataset.HighBit = max((dataset.BitsStored or 0) - 1, 0)
    dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.add_new("PixelData", "OB", encapsulate([frame]))
    dataset.save_as(path, enforce_file_format=True)


def _decode_folder(folder: Path) -> None:
    """Writes a zero byte to standard error around each image, so that any complaint can be traced to it."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    print(end="\0", file=sys.stderr, flush=True)
    for path in sorted(folder.iterdir()):
        reader.SetFileName(str(path))
        np.save(path.with_suffix(".npy"), sitk.GetArrayFromImage(reader.Execute())[0])
        print(end="\0", file=sys.stderr, flush=True)


if __name__ == "__main__":
    _decode_folder(Path(sys.argv[1]))
