"""How large an input may be. Readers check what a header states before they unpack or allocate anything."""

import math

from cardiac4d.errors import Refusal

MAX_SIDE = 4096  # pixels along any axis of a volume
MAX_FRAMES = 1000
MAX_VOXELS = 2**32  # in all frames together
MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 16 * 2**30


def check_size(frames: int, *shape: int, bytes_per_voxel: int = 1) -> None:
    """shape: of one frame, be it a picture or a volume, in any order."""
    shape = tuple(map(int, shape))  # numpy's integers would overflow
    if max(shape) > MAX_SIDE:
        size = " x ".join(map(str, shape))
        raise Refusal(f"The images are {size} pixels, past the limit of {MAX_SIDE} a side: crop or resample them.")
    if frames > MAX_FRAMES:
        raise Refusal(f"The input has {frames:,} frames, past the limit of {MAX_FRAMES:,}: give one heartbeat.")
    if (voxels := int(frames) * math.prod(shape)) > MAX_VOXELS:
        raise Refusal(f"The input has {voxels:,} voxels, past the limit of {MAX_VOXELS:,}: crop or resample it.")
    check_unpacked(voxels * bytes_per_voxel)


def check_files(count: int) -> None:
    if count > MAX_FILES:
        raise Refusal(f"The input has more files than the limit of {MAX_FILES:,}: give one study's files alone.")


def check_unpacked(size_bytes: int) -> None:
    if size_bytes > MAX_UNPACKED_BYTES:
        raise Refusal(
            f"The input unpacks to {size_bytes / 2**30:,.1f} GiB, past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB: "
            "give the one sequence alone, cropped if need be."
        )
