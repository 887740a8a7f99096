"""3D and 4D MetaImage (.mha, .mhd), read by SimpleITK.

ITK silently misreads a damaged compressed file, and aborts on a name that is not UTF-8. So it is given a temporary
copy, unpacked and of the right length.
"""

import math
import re
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.reading import SizeCheck, check_size, check_unpacked, decoding, true_times, with_found_unit

_MM = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
_STORAGE = ("CompressedData", "CompressedDataSize", "HeaderSize", "ElementDataFile")
_LAST_LINE = re.compile(rb"ElementDataFile *=.*\n?")
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def read_metaimage(path: Path, check: SizeCheck = check_size) -> ImageSequence:
    """A 3D file is one frame; a fourth axis is time."""
    with decoding("The MetaImage file is damaged or cut short: copy or export it again."), TemporaryDirectory() as name:
        header, data = _header_and_data(path)
        lines = "".join(f"{key} = {value}\n" for key, value in header.items() if key not in _STORAGE)
        copy = Path(name, "image.mha")
        copy.write_text(lines + "ElementDataFile = LOCAL\n", "ascii", "replace", newline="")
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(copy))
        reader.ReadImageInformation()
        shape, width = (*reader.GetSize(), 1)[3::-1], sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
        check(*shape, bytes_per_voxel=width)
        with copy.open("ab") as file:
            file.write(_unpacked(data, header, math.prod(shape) * width))
        image = reader.Execute()
        voxels = sitk.GetArrayFromImage(image).reshape(shape)

    axes, spacing, origin = image.GetDimension(), image.GetSpacing(), image.GetOrigin()
    index_to_lps = np.eye(4)
    index_to_lps[:3] = np.column_stack([np.reshape(image.GetDirection(), (axes, -1))[:3, :3] * spacing[:3], origin[:3]])
    index_to_lps[:3] *= _MM.get(header.get("DistanceUnits", ""), 1)
    # The format has no unit of time, but no step could be a heartbeat's both in seconds and in milliseconds.
    times = origin[-1] + spacing[-1] * np.arange(len(voxels))
    sequence = ImageSequence(voxels, index_to_lps, true_times(times if spacing[-1] > 1 else times * 1e3), "metaimage")
    return sequence if header.get("DistanceUnits") in _MM else with_found_unit(sequence)


def _header_and_data(path: Path) -> tuple[dict[str, str], bytes]:
    check_unpacked(path.stat().st_size)
    data = path.read_bytes()
    end = next(_LAST_LINE.finditer(data)).end()
    lines = data[:end].decode("utf-8-sig", "surrogateescape").splitlines()
    header = {key.strip(): value.strip() for key, value in (line.split("=", 1) for line in lines if line.strip())}
    axes, name = len(header["DimSize"].split()), header["ElementDataFile"]
    if axes != int(header["NDims"]) or not re.fullmatch("MET_[A-Z_]+", header["ElementType"]):
        raise ValueError("ITK would overrun its arrays")
    if axes > 4 or int(header.get("ElementNumberOfChannels", 1)) > 1:
        raise Refusal("The MetaImage file has several values in each voxel: give the grey images alone.")
    if axes < 3 or (axes == 3 and any(key.startswith("Seq_Frame") for key in header)):
        raise Refusal("The MetaImage file holds 2D images: give a volume or stack of the whole ventricle.")
    if "ElementSpacing" not in header and "ElementSize" not in header:
        raise Refusal("The MetaImage file does not give the size of its voxels: add ElementSpacing to its header.")
    if name.upper() == "LOCAL":
        return header, data[end:]
    if name.startswith("LIST") or "%" in name:
        raise Refusal("The MetaImage header spreads its voxels over many files: save it again as one .mha file.")
    if not (path.parent / name).is_file():
        raise Refusal("The .raw or .zraw file that the MetaImage header names is missing: put it beside the header.")
    check_unpacked((path.parent / name).stat().st_size)
    return header, (path.parent / name).read_bytes()


def _unpacked(data: bytes, header: dict[str, str], size: int) -> bytes:
    skip = int(header.get("HeaderSize", 0))
    data = data[-size:] if skip == -1 else data[skip:]
    if header.get("CompressedData", "").lower().startswith(("t", "1")):
        stream = zlib.decompressobj(_ZLIB_OR_GZIP)
        data = stream.decompress(data, size + 1)
        if not stream.eof:
            raise ValueError("the checksum was not reached")
    if len(data) != size or not size:
        raise ValueError("the header's size is not the file's")
    return data
