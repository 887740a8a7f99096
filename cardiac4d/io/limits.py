"""How large an input may be. Readers check what a header states before they unpack or allocate anything."""

import math
from collections.abc import Callable

from cardiac4d.core.errors import Refusal

MAX_SIDE = 4096  # pixels along any axis of a volume
MAX_FRAMES = 1000
MAX_VOXELS = 2**32  # in all frames together
MAX_CINE_VOXELS = 2**30
MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_HEADER_BYTES = 256 * 2**20  # of one DICOM file
MAX_DEFLATED_BYTES = 256 * 2**20  # of one DICOM file that is deflated whole, and so unpacked in memory

SizeCheck = Callable[..., None]  # check_size or check_cine_size


def check_size(frames: int, *shape: int, bytes_per_voxel: int = 1) -> None:
    """shape: of one frame, be it a picture or a volume, in any order."""
    shape = tuple(map(int, shape))  # numpy's integers would overflow
    if max(shape) > MAX_SIDE:
        size = " x ".join(map(str, shape))
        raise Refusal(f"The images are {size} pixels, past the limit of {MAX_SIDE} a side: crop or resample them.")
    if frames > MAX_FRAMES:
        raise Refusal(f"The input has {frames:,} frames, past the limit of {MAX_FRAMES:,}: give one heartbeat.")
    voxels = int(frames) * math.prod(shape)
    _check_voxels(voxels, MAX_VOXELS)
    check_unpacked(voxels * bytes_per_voxel)


def check_cine_size(frames: int, *shape: int, bytes_per_voxel: int = 1) -> None:
    """A cine MRI is far smaller than a 4D echo, and so is its limit."""
    check_size(frames, *shape, bytes_per_voxel=bytes_per_voxel)
    _check_voxels(int(frames) * math.prod(map(int, shape)), MAX_CINE_VOXELS)


def check_pictures(count: int, rows: int, columns: int) -> None:
    """Of one multi-frame MR file, before it is known which are slices and which are frames."""
    check_size(1, rows, columns)
    check_files(count)
    _check_voxels(count * rows * columns, MAX_CINE_VOXELS)


def check_files(count: int) -> None:
    if count > MAX_FILES:
        raise Refusal(f"The input has more files or images than the limit of {MAX_FILES:,}: give one study alone.")


def check_unpacked(size_bytes: int) -> None:
    if size_bytes > MAX_UNPACKED_BYTES:
        raise Refusal(
            f"The input unpacks to {size_bytes / 2**30:,.1f} GiB, past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB: "
            "give the one sequence alone, cropped if need be."
        )


def _check_voxels(voxels: int, limit: int) -> None:
    if voxels > limit:
        raise Refusal(f"The input has {voxels:,} voxels, past the limit of {limit:,}: crop or resample it.")
