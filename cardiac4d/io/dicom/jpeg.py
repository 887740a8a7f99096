"""JPEG, JPEG-LS and JPEG 2000 pictures, decoded by the GDCM in SimpleITK.

GDCM reads only files, and damaged data can make it abort. So this file runs as a child process, on a temporary folder
of pictures that have no header but their format.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from cardiac4d.io.dicom.header import Header

# JPEG baseline, extended and lossless; JPEG-LS; JPEG 2000; High-Throughput JPEG 2000.
JPEG_SYNTAXES = tuple(f"1.2.840.10008.1.2.4.{number}" for number in (50, 51, 57, 70, 80, 81, 90, 91, 201, 202, 203))
_FORMAT = ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation")


def decode_jpegs(pictures: list[tuple["Header", bytes]]) -> Iterator[np.ndarray | None]:
    """The stored values of each picture, in order, or None where it is damaged."""
    if not pictures:
        return
    with TemporaryDirectory(prefix="cardiac4d-") as name:
        paths = [Path(name, f"{index:06d}.dcm") for index in range(len(pictures))]
        for path, (header, frame) in zip(paths, pictures, strict=True):
            _write(path, header, frame)
        child = subprocess.run(
            [sys.executable, "-P", __file__, name],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        # Where the data runs out or goes astray, the JPEG library says so, and makes up the rest.
        started, *complaints = child.stderr.split(b"\0")
        if not complaints:
            raise OSError(f"the JPEG decoder did not start: {started.decode(errors='replace').strip()[-200:]}")
        for index, path in enumerate(paths):
            sound = index + 1 < len(complaints) and b"Corrupt JPEG" not in complaints[index]
            yield np.load(path.with_suffix(".npy")) if sound else None


def _write(path: Path, header: "Header", frame: bytes) -> None:
    from pydicom import Dataset, FileMetaDataset, uid
    from pydicom.encaps import encapsulate

    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = header.syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2"
    dataset.update({keyword: header.dataset.get(keyword) for keyword in _FORMAT})
    dataset.HighBit = max((dataset.BitsStored or 0) - 1, 0)
    dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.add_new("PixelData", "OB", encapsulate([frame]))
    dataset.save_as(path, enforce_file_format=True)


def _decode_folder(folder: Path) -> None:
    """Writes a zero byte to standard error around each picture, so that any complaint can be traced to it."""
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
