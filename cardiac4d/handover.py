"""Images from the worker to the application, whose numpy may be another version and could not read a pickle."""

import json
from dataclasses import astuple
from pathlib import Path

import numpy as np

from cardiac4d.sequence import ImageSequence, SourceImage

_PLAIN_FIELDS = ("kind", "keyframes_only", "height_cm", "weight_kg", "beat_ms")


def save_images(images: ImageSequence, path: Path) -> None:
    times_ms = np.empty(0) if images.times_ms is None else images.times_ms
    details = {name: getattr(images, name) for name in (*_PLAIN_FIELDS, "warnings")}
    details["sources"] = [[source and astuple(source) for source in frame] for frame in images.sources]
    text = json.dumps(details, default=str)
    np.savez(path, voxels=images.voxels, index_to_lps=images.index_to_lps, times_ms=times_ms, details=text)


def load_images(path: Path) -> ImageSequence:
    with np.load(path) as arrays:
        details = json.loads(arrays["details"].item())
        return ImageSequence(
            arrays["voxels"],
            arrays["index_to_lps"],
            arrays["times_ms"] if arrays["times_ms"].size else None,
            warnings=tuple(details["warnings"]),
            sources=tuple(tuple(map(_source, frame)) for frame in details["sources"]),
            **{name: details[name] for name in _PLAIN_FIELDS},
        )


def _source(fields: list | None) -> SourceImage | None:
    return SourceImage(Path(fields[0]), *fields[1:]) if fields else None
