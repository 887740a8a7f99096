"""Inputs past the limits, each a few megabytes at most, are refused by a process with little memory and time."""

import gzip
import struct
import subprocess
import sys
import zipfile
import zlib

import nibabel
import pydicom
import pytest
from pydicom import uid

from cardiac4d.core.errors import Refusal
from cardiac4d.io import reading as limits
from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom

CAPPED = """
import os, resource, sys
from pathlib import Path
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
for path in Path(sys.argv[1]).iterdir():
    try:
        read_cine(path)
    except Refusal as refusal:
        print(path.name, refusal, sep="|")
"""
CAUSES = {
    "wide.nii.gz": "limit of 4096 a side",
    "long.nii.gz": "2,000 frames, past the limit of 1,000",
    "large.nii.gz": "voxels, past the limit of 1,073,741,824",
    "claimed.nii.gz": "damaged",
    "overlong.nii.gz": "damaged",
    "large.nrrd": "voxels, past the limit",
    "overlong.nrrd": "damaged",
    "wide.dcm": "limit of 4096 a side",
    "frames.dcm": "limit of 200,000",
    "large.dcm": "voxels, past the limit",
    "deflated.dcm": "limit of 256 MiB",
    "claimed": "damaged",
    "large.zip": "past the limit of 16 GiB",
    "zeros.zip": "damaged",
    "bzip2.zip": "not packed by the usual method",
}


def deflated(start, mebibytes):
    """These bytes and then zeros, as a raw Deflate stream. One block of zeros is repeated, so it is quick to make."""
    packer = zlib.compressobj(wbits=-15)
    opening = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    return opening + (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)) * mebibytes + packer.flush()


def gzipped(start, mebibytes):
    return gzip.compress(start) + gzip.compress(bytes(2**20)) * mebibytes


def nifti(*shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype("i2")
    header.set_data_offset(352)
    return header.binaryblock + bytes(4)


def nrrd(sizes):
    return (
        f"NRRD0004\ntype: short\ndimension: 4\nsizes: {sizes}\nspace: LPS\nendian: little\nencoding: gzip\n"
        "space directions: (1,0,0) (0,1,0) (0,0,8) none\n\n"
    ).encode()


def zip_of(path, stream, size, count):
    """An archive whose members are all this Deflate stream, and claim this size."""
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            archive.writestr(str(number), stream)
            archive.filelist[-1].compress_type, archive.filelist[-1].file_size = zipfile.ZIP_DEFLATED, size


@pytest.fixture(scope="module")
def refusals(a_cine, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    folder = tmp_path_factory.mktemp("bombs")
    for name, data in {
        "wide.nii.gz": gzipped(nifti(30000, 30000, 10, 20), 2048),
        "long.nii.gz": gzipped(nifti(256, 256, 10, 2000), 2500),
        "large.nii.gz": gzipped(nifti(1024, 1024, 64, 32), 4096),
        "claimed.nii.gz": gzipped(nifti(1024, 1024, 30, 30), 1),
        "overlong.nii.gz": gzipped(nifti(64, 64, 10, 20), 4096),
        "large.nrrd": nrrd("1024 1024 64 32") + gzipped(b"", 4096),
        "overlong.nrrd": nrrd("64 64 10 20") + gzipped(b"", 4096),
    }.items():
        (folder / name).write_bytes(data)

    write_dicom(a_cine, folder / "claimed")
    for path in (folder / "claimed").iterdir():
        image = pydicom.dcmread(path)
        image.Rows = image.Columns = 4096
        image.save_as(path)
    for name, (frames, side) in {"wide": (1, 65535), "frames": (10**9, 16), "large": (5000, 1024)}.items():
        image.update({"NumberOfFrames": frames, "Rows": side, "Columns": side})
        image.save_as(folder / f"{name}.dcm")

    syntax = uid.DeflatedExplicitVRLittleEndian.encode()
    start = bytes(128) + b"DICM"
    meta = struct.pack("<HH2sH", 2, 0x10, b"UI", len(syntax)) + syntax
    (folder / "deflated.dcm").write_bytes(start + meta + deflated(b"", 4096))
    zip_of(folder / "large.zip", deflated(start, 1024), 2**30 + 132, 17)
    zip_of(folder / "zeros.zip", deflated(start, 1024), 2**30 + 132, 3)
    with zipfile.ZipFile(folder / "bzip2.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("0", start)

    process = subprocess.run([sys.executable, "-c", CAPPED, folder], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    return dict(line.split("|") for line in process.stdout.splitlines())


@pytest.mark.parametrize("name", CAUSES)
def test_an_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(refusals, name):
    assert CAUSES[name] in refusals[name]


def test_too_many_files_are_refused_before_any_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 3)
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        for name in "abcd":
            (tmp_path / name).touch()
            archive.writestr(name, "")
    for path in (tmp_path, tmp_path / "exam.zip"):
        with pytest.raises(Refusal, match="more files or images than the limit of 3"):
            read_cine(path)
