"""A user's labels in place of the network's contours."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.networks.encoder import CLASSES, LV, MYO, RV, contour_distances
from cardiac4d.tetheart.slices import Slab
from cardiac4d.tetheart.view import view_around


@dataclass(frozen=True)
class LabelMasks:
    """One frame's. classes: a slab whose four frames are the classes' masks."""

    classes: Slab

    @classmethod
    def of(cls, labels: np.ndarray, index_to_lps: np.ndarray, device: torch.device) -> "LabelMasks":
        """labels: (slices, rows, columns): 1 RV, 2 myocardium, 3 LV."""
        masks = functional.one_hot(torch.from_numpy(labels.astype(np.int64)), CLASSES).movedim(-1, 0).float()
        return cls(Slab(masks.to(device), torch.tensor(index_to_lps, dtype=torch.float32, device=device)))

    @property
    def drawn(self) -> Tensor:
        """(BORDERS,): which borders they have. The epicardium needs the cavity too."""
        present = self.classes.voxels.flatten(1).any(1)
        return torch.stack([present[LV], present[MYO] & present[LV], present[RV]])

    def view(self) -> Tensor:
        """The (4, 4) matrix from view space to LPS, where all borders are drawn."""
        masks = self.classes.voxels
        return view_around(masks[MYO] + masks[LV], masks[RV], self.classes.index_to_lps, base_first(1 - masks[0]))

    def distances(self, view_to_lps: Tensor, size: int) -> Tensor:
        """(BORDERS, slices, size, size), as the segmentation branch gives them."""
        shares, _ = self.classes.images(view_to_lps, size)
        return contour_distances(shares.transpose(0, 1)[None])[0]

    def over(self, found: ContourStack, view_to_lps: Tensor) -> ContourStack:
        """The network's contours, with the borders that are drawn put in."""
        drawn = ContourStack.through(self.distances(view_to_lps, found.distances.shape[-1]), found.heights)
        return drawn.where(self.drawn, found)


def base_first(heart: Tensor) -> bool:
    """Of a (slices, rows, columns) mask. The ventricles taper towards the apex, so their bulk lies nearer the base."""
    areas = heart.sum((1, 2)).float()
    return bool(areas @ torch.arange(len(areas)).to(areas) / areas.sum() < areas.nonzero().float().mean())
