"""From the official data sets to the training cache."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cardiac4d.core.progress import Progress, no_progress
from cardiac4d.model.contours import base_first
from cardiac4d.tetheart.config import OVERVIEW_PIXEL_MM
from cardiac4d.tetheart.networks.encoder import MYO, RV
from cardiac4d.tetheart.training.cache import CACHE_VERSION, pack
from cardiac4d.tetheart.training.layouts import LabelledStudy, find_studies, read_parts
from cardiac4d.tetheart.view import coarsen, view_around

_MOST_UNLABELLED_FRAMES = 6
_FINEST_PIXEL_MM = 1.25
_CROP_PER_VIEW = 1.2  # room for the view to turn and shift


def prepare_cache(folders: Sequence[Path], cache: Path, progress: Progress = no_progress) -> None:
    """Write one small file for each training study. Validation studies never enter the cache."""
    studies = [(folder, study) for folder in folders for study in find_studies(folder, "training")]
    cache.mkdir(parents=True, exist_ok=True)
    for done, (folder, study) in enumerate(studies):
        progress(done / len(studies), "Preparing the cache")
        for suffix, part in read_parts(study).items():
            path = cache / f"{folder.resolve().name}.{study.name}{suffix}.npz"
            if not path.exists():
                with path.with_suffix(".part").open("wb") as file:
                    np.savez_compressed(file, version=CACHE_VERSION, **_cached_arrays(part))
                path.with_suffix(".part").replace(path)


def _cached_arrays(study: LabelledStudy) -> dict:
    unlabelled = np.arange(2, len(study.voxels))
    unlabelled = unlabelled[:: -(-len(unlabelled) // _MOST_UNLABELLED_FRAMES) or 1]
    voxels = torch.from_numpy(study.voxels[[0, 1, *unlabelled]].astype(np.float32))
    voxels -= voxels.min()
    labels = torch.from_numpy(study.labels)
    if not base_first((labels[0] > 0).sum((1, 2)).numpy()):
        voxels, labels = voxels.flip(1), labels.flip(1)
    index_to_mm = torch.diag(torch.tensor([*study.spacing_mm, 1.0], dtype=torch.float32))
    overview, overview_to_mm = coarsen(voxels[:2], index_to_mm, OVERVIEW_PIXEL_MM)

    one_hot = torch.nn.functional.one_hot(labels.long(), 4).movedim(-1, 1).flatten(0, 1).float()
    labels = coarsen(one_hot, index_to_mm, _FINEST_PIXEL_MM)[0].unflatten(0, (2, 4)).max(1).indices
    voxels, index_to_mm = coarsen(voxels, index_to_mm, _FINEST_PIXEL_MM)
    view = view_around((labels[0] >= MYO).float(), (labels[0] == RV).float(), index_to_mm, base_first=True)
    centre = (view[:2, 3] - index_to_mm[:2, 3]) / index_to_mm.diagonal()[:2]
    half = _CROP_PER_VIEW * view[:3, 0].norm() / index_to_mm.diagonal()[:2]
    (left, top), (right, bottom) = (centre - half).clamp(min=0).int().tolist(), (centre + half + 1).int().tolist()
    index_to_mm[:2, 3] += index_to_mm.diagonal()[:2] * torch.tensor([left, top])
    return {
        "images": pack(_to_bytes(voxels[..., top:bottom, left:right])),
        "labels": labels[..., top:bottom, left:right].byte().numpy(),
        "labelled": np.isin(np.arange(4), study.labelled),
        "index_to_mm": index_to_mm.numpy(),
        "view_to_mm": view.numpy(),
        "overview": pack(_to_bytes(overview)),
        "overview_to_mm": overview_to_mm.numpy(),
    }


def _to_bytes(voxels: Tensor) -> np.ndarray:
    brightest = np.percentile(voxels.numpy(), 99.9, axis=(0, 2, 3), keepdims=True).clip(min=1e-6)
    return (voxels.numpy() / brightest * 255).clip(0, 255).round().astype(np.uint8)
