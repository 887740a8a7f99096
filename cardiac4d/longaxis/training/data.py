"""Reading what the long-axis network is trained on."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import map_coordinates
from torch import Tensor

from cardiac4d.core.errors import Refusal
from cardiac4d.io.nifti import read_nifti
from cardiac4d.longaxis.network import LV, MYO, SIZE, resample
from cardiac4d.longaxis.training.anatomy import cut_hearts
from cardiac4d.longaxis.training.batches import SLICE_SPAN, Sources
from cardiac4d.longaxis.training.render import LINING_DEPTHS

_CROP_MM = 200
_CINE_ROWS, _CINE_COLUMNS = 4, 5


def read_training_data(
    whole_hearts: Path, acdc: Path, long_axis: Path, *, device: torch.device
) -> tuple[Sources, list[Tensor]]:
    """ACDC's patients whose number divides by 5 are left for validation."""
    hearts, cines = sorted(whole_hearts.glob("*.nii.gz")), read_cines(long_axis)
    files = [path for path in sorted(acdc.rglob("patient[0-9][0-9][0-9]_*_gt.nii.gz")) if int(path.name[7:10]) % 5]
    for found, folder, kind in ((hearts, whole_hearts, "hearts"), (files, acdc, "labels"), (cines, long_axis, "cines")):
        if not found:
            raise Refusal(f"{folder} holds no {kind}: give the whole hearts, ACDC and the cines, in that order.")
    cuts = cut_hearts([read_nifti(path).voxels[0] for path in hearts])
    slices, labels = zip(*map(_short_axis_slices, files), strict=True)
    # Each patient has a file for ED and then one for ES.
    ed, es = (_linings(torch.cat(slices[phase::2]), torch.cat(labels[phase::2])) for phase in (0, 1))
    parts = cuts, torch.cat(slices), torch.cat(labels), torch.stack([ed[: len(es)], es[: len(ed)]])
    return Sources(*(part.to(device) for part in parts)), [cine.to(device) for cine in cines.values()]


def _linings(slices: Tensor, labels: Tensor) -> Tensor:
    """One phase of `Sources.linings`."""
    turns, linings = np.linspace(0, 2 * np.pi, 96), []
    rays, steps = np.stack([np.sin(turns), np.cos(turns)])[..., None], np.arange(0.125, 40, 0.25)
    for image, label in zip(slices.float().numpy(), labels.numpy(), strict=True):
        if min(np.count_nonzero(label == LV), np.count_nonzero(label == MYO)) < 40:
            continue
        centre = np.argwhere(label == LV).mean(0)[:, None, None]
        radii = map_coordinates(np.float32(label == LV), centre + rays * steps, order=1).sum(1, keepdims=True) / 4
        unrolled = map_coordinates(image, centre + rays * (radii + LINING_DEPTHS).clip(0), order=1)
        wall, blood = np.median(image[label == MYO]), np.percentile(image[label == LV], 80)
        linings.append(((unrolled - wall) / max(blood - wall, 0.1)).clip(0, 1.1))
    return torch.from_numpy(np.stack(linings)).float()


def _short_axis_slices(label_file: Path) -> tuple[Tensor, Tensor]:
    scan = read_nifti(label_file.with_name(label_file.name.replace("_gt", "")))
    images, labels = scan.voxels[0].astype(np.float32), read_nifti(label_file).voxels[0]
    kept = np.flatnonzero((labels == LV).any((1, 2)))[1:]
    size = np.array(labels.shape[:0:-1])
    centre = (np.argwhere(labels > 0).mean(0)[:0:-1] + 0.5) / size * 2 - 1
    to_source = np.column_stack([np.diag(SLICE_SPAN * _CROP_MM / (size * scan.spacing_mm[:2])), centre])
    layers = np.stack([images / np.median(images[labels == LV]), *(labels == value for value in range(LV + 1))], 1)
    to_sources = torch.tensor(to_source).float().expand(len(kept), 2, 3)
    crops = resample(torch.from_numpy(layers[kept]).float(), to_sources, round(SLICE_SPAN * SIZE))
    return crops[:, 0].half(), crops[:, 1:].max(1).indices.byte()


def read_cines(folder: Path, validation: bool = False) -> dict[str, Tensor]:
    """(frames, size, size) by name, from JPEGs of 4 rows of 5 frames. Every fifth patient is for validation."""
    files = sorted(folder.glob("*.jpg"))
    held_out = sorted({path.stem.partition("_")[0] for path in files})[4::5]
    cines = {}
    for path in files:
        if (path.stem.partition("_")[0] in held_out) == validation:
            with Image.open(path) as image:
                rows = torch.from_numpy(np.array(image.convert("L"))).float().chunk(_CINE_ROWS)
            cines[path.stem] = torch.stack([frame for row in rows for frame in row.chunk(_CINE_COLUMNS, 1)])
    return cines
