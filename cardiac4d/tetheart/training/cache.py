"""The training cache: small studies, base first, cropped around the heart."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cardiac4d.core.errors import Refusal
from cardiac4d.geometry.distance import signed_distance
from cardiac4d.tetheart.networks.encoder import CLASSES, border_masks

CACHE_VERSION = 3  # in version 2 every class was labelled, and the images were "pictures"
_REACH_MM = 20


@dataclass(frozen=True)
class CachedStudy:
    """images: (frames, slices, rows, columns), bytes: ED, ES, and then any unlabelled frames.

    labels: (2, slices, rows, columns), at ED and ES. labelled: (CLASSES,), those that can be learned from.
    overview: (2, slices, rows, columns), bytes: the whole field of view in coarse pixels.
    The (4, 4) matrices take the images' indices, view space and the overview's indices to millimetres.
    """

    name: str
    images: Tensor
    labels: Tensor
    labelled: Tensor
    index_to_mm: Tensor
    view_to_mm: Tensor
    overview: Tensor
    overview_to_mm: Tensor

    @cached_property
    def distances_mm(self) -> Tensor:
        """(2, BORDERS, slices, rows, columns): in-plane signed distances at ED and ES."""
        pixel_mm = float(self.index_to_mm.diagonal()[:2].mean())
        masks = torch.stack([border_masks(frame) for frame in self.labels])
        return (signed_distance(masks, round(_REACH_MM / pixel_mm)) * pixel_mm).half()


def pack(images: np.ndarray) -> np.ndarray:
    """(..., rows, columns) bytes as the differences of 128 greys, which compress to a cache that is easily carried."""
    greys, zero = (images.clip(max=254) + 1) // 2, np.uint8(0)
    return np.diff(np.diff(greys, axis=-1, prepend=zero), axis=-2, prepend=zero)


def _unpack(packed: np.ndarray) -> np.ndarray:
    return packed.cumsum(-2, np.uint8).cumsum(-1, np.uint8) * 2


def load_cache(cache: Path) -> list[CachedStudy]:
    studies = []
    for path in sorted(cache.glob("*.npz")):
        with np.load(path) as file:
            if (version := int(file["version"])) not in (2, CACHE_VERSION):
                raise Refusal(f"The cache in {cache} is from another version: delete it and prepare it again.")
            arrays = {name: file[name] for name in file.files if name != "version"}
        if version == 2:
            arrays |= {"images": arrays.pop("pictures"), "labelled": np.ones(CLASSES, bool)}
        arrays |= {name: _unpack(arrays[name]) for name in ("images", "overview")}
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        studies.append(CachedStudy(path.stem.rsplit(".", 1)[-1], **tensors))
    if not studies:
        raise Refusal(f"The cache in {cache} is empty: name the folders of labelled studies to prepare it from.")
    return studies


def fullest_of_each_patient(studies: list[CachedStudy]) -> list[CachedStudy]:
    """A patient may be there twice, as a whole stack and as a cropped cine."""
    return list({study.name: study for study in sorted(studies, key=lambda study: study.labels.shape[1])}.values())
