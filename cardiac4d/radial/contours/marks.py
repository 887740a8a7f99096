"""Which of a case's masks are the network's, and whether anyone has accepted them.

A proposal lies in `proposal/` until it is accepted, so whatever reads `mask/`, training above all, never meets one.
What is known of a mask is JSON in a text chunk of its PNG, so that the two are replaced together and never disagree.
"""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from cardiac4d.core.errors import Refusal
from cardiac4d.io.feecho4d.pictures import Place, find_pictures, in_threads, read_mask
from cardiac4d.io.reading import decoding

CHUNK = "Cardiac4D contour"
VERSION = 2  # 1 had no `network`, and always had lines
PROPOSALS = "proposal"


@dataclass(frozen=True)
class Mark:
    """Of a mask that the network made. doubt: from 0 to 1. weights: their SHA-256."""

    doubt: float
    weights: str
    accepted: bool = False


def read_chunks(paths: dict[Place, Path], masks: np.ndarray) -> dict[Place, dict]:
    """Of the masks that were saved here and that no other program has painted on since."""
    chunks = {}
    for place, path in paths.items():
        with decoding(f"The contour in {path.name} is damaged: copy the file again, or delete it."):
            with Image.open(path, formats=["png"]) as picture:
                chunk = json.loads(picture.info.get(CHUNK, "null"))
            if chunk and chunk["version"] > VERSION:
                raise Refusal(f"{path.name} was drawn with a later Cardiac4D: update this one.")
            if chunk and chunk["mask_crc32"] == zlib.crc32(masks[place].tobytes()):
                chunks[place] = chunk
    return chunks


def read_marks(folder: Path, chunks: dict[Place, dict], masks: np.ndarray, drawn: np.ndarray) -> dict[Place, Mark]:
    """chunks: those of `mask/`. The proposals are added to `masks` and `drawn`, wherever that folder has nothing."""
    paths = find_pictures(folder / PROPOSALS)
    misfit = f"does not fit the case's pictures: delete the folder {PROPOSALS}, and propose again."
    for place, path in [*paths.items()]:
        if not np.less(place, drawn.shape).all():
            raise Refusal(f"{path.name} {misfit}")
        if drawn[place] or place in chunks:  # an acceptance or a correction that was cut off half-way
            del paths[place]

    def fill(place: Place) -> None:
        if (mask := read_mask(paths[place])).shape != masks.shape[2:]:
            raise Refusal(f"{paths[place].name} {misfit}")
        masks[place], drawn[place] = mask, mask.any()

    in_threads(fill, [*paths])
    proposed = read_chunks(paths, masks)
    with decoding("The mark on one of the network's contours is damaged: copy the case again."):
        marks = {place: _mark(chunk, accepted=True) for place, chunk in chunks.items() if chunk.get("network")}
        return marks | {place: _mark(proposed.get(place, {}), accepted=False) for place in paths if drawn[place]}


def _mark(chunk: dict, *, accepted: bool) -> Mark:
    network = chunk.get("network") or {"doubt": 1, "weights_sha256": "unknown"}
    return Mark(float(network["doubt"]), str(network["weights_sha256"]), accepted)
