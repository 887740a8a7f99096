"""Images between the worker and the application, whose numpy may be another version and could not read a pickle."""

import json
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.images import ImageSequence, SourceImage
from cardiac4d.io.reading import check_unpacked

SUFFIX = ".cardiac4d.npz"

_VERSION = 1
_PLAIN_FIELDS = ("kind", "keyframes_only", "height_cm", "weight_kg", "beat_ms")


def save_images(images: ImageSequence, path: Path) -> None:
    times_ms = np.empty(0) if images.times_ms is None else images.times_ms
    details = details_of(images).encode()
    np.savez(path, voxels=images.voxels, index_to_lps=images.index_to_lps, times_ms=times_ms, details=details)


def load_images(path: Path) -> ImageSequence:
    with np.load(path) as arrays:
        check_unpacked(sum(entry.file_size for entry in arrays.zip.infolist()))
        times_ms = arrays["times_ms"] if arrays["times_ms"].size else None
        images = ImageSequence(arrays["voxels"], arrays["index_to_lps"], times_ms)
        return with_details(images, arrays["details"].item().decode())


def details_of(images: ImageSequence) -> str:
    """All but the arrays, as JSON. It holds the paths of the source files, so it is not for logs."""
    details = {"version": _VERSION, "lv_point": images.lv_point} | {
        name: getattr(images, name) for name in _PLAIN_FIELDS
    }
    warnings = [[text, sorted(text.structures) if isinstance(text, Doubt) else None] for text in images.warnings]
    sources = [[source and astuple(source) for source in frame] for frame in images.sources]
    return json.dumps(details | {"warnings": warnings, "notes": images.notes, "sources": sources}, default=str)


def with_details(images: ImageSequence, text: str) -> ImageSequence:
    details = json.loads(text)
    if details["version"] > _VERSION:
        raise Refusal("These images were loaded by a newer Cardiac4D: update it, or load the study again.")
    return replace(
        images,
        warnings=tuple(text if about is None else Doubt(text, about) for text, about in details["warnings"]),
        lv_point=tuple(point) if (point := details.get("lv_point")) else None,
        notes=tuple(details.get("notes", ())),
        sources=tuple(tuple(map(_source, frame)) for frame in details["sources"]),
        **{name: details[name] for name in _PLAIN_FIELDS},
    )


def _source(fields: list | None) -> SourceImage | None:
    return SourceImage(Path(fields[0]), *fields[1:]) if fields else None
