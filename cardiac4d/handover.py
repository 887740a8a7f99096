"""Images from the worker to the application, whose numpy may be another version and could not read a pickle."""

from pathlib import Path

import numpy as np

from cardiac4d.sequence import ImageSequence


def save_images(images: ImageSequence, path: Path) -> None:
    times_ms = np.empty(0) if images.times_ms is None else images.times_ms
    warnings = np.array(images.warnings, str)
    np.savez(path, voxels=images.voxels, index_to_lps=images.index_to_lps, times_ms=times_ms, warnings=warnings)


def load_images(path: Path) -> ImageSequence:
    with np.load(path) as arrays:
        times_ms, warnings = arrays["times_ms"] if arrays["times_ms"].size else None, tuple(arrays["warnings"].tolist())
        return ImageSequence(arrays["voxels"], arrays["index_to_lps"], times_ms, warnings=warnings)
