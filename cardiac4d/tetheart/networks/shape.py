"""The reconstruction branch: a signed distance and an offset for each structure, on a deformable tetrahedral grid."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cardiac4d.geometry.surface import Surface
from cardiac4d.geometry.tet_grid import TetGrid
from cardiac4d.structures import STRUCTURES
from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.networks.encoder import REACH
from cardiac4d.tetheart.networks.gcn import GCN, silent
from cardiac4d.tetheart.solid import Solids
from cardiac4d.tetheart.view import sample_volumes

_BAND = 0.06  # view units either side of the contours
# A wall thinner than the grid's diagonal would get holes, so it is meshed this much thicker and then shaved back.
_WALL_MARGIN = 0.02


@dataclass(frozen=True)
class DeformedGrid:
    """sdf: (STRUCTURES, vertices). vertices: (STRUCTURES, vertices, 3). band: the vertices that the GCN set."""

    grid: TetGrid
    sdf: Tensor
    vertices: Tensor
    band: Tensor

    def surfaces(self) -> list[Surface]:
        surfaces = []
        for name, sdf, vertices in zip(STRUCTURES, self.sdf, self.vertices, strict=True):
            margin = _WALL_MARGIN if name == "myo" else 0
            surface = Surface(*self.grid.surface(sdf - margin, vertices))
            if margin:
                with torch.no_grad():
                    shave = margin * surface.normals()
                surface = surface._replace(points=surface.points - shave)
            surfaces.append(surface)
        return surfaces


class ShapeHead(nn.Module):
    """Works in a band around the segmentation branch's contours, and corrects the distances to them."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.cells = config.shape_grid
        self.gcn = GCN(config.volume_widths[0] + len(STRUCTURES) + 3, config.graph_width, config.graph_layers)
        self.output = silent(nn.Linear(config.graph_width, 4 * len(STRUCTURES)))

    def forward(self, volume: Tensor, contours: Solids) -> DeformedGrid:
        """volume: (1, width, z, y, x), the static features."""
        grid = TetGrid(self.cells, volume.device)
        distances = contours.distances_at(grid.vertices)
        band = (distances.abs() < _BAND).any(0).nonzero()[:, 0]
        nodes = grid.vertices[band]
        features = torch.cat([sample_volumes(volume, nodes[None])[0].T, distances[:, band].T / _BAND, nodes], 1)
        output = self.output(self.gcn(features, grid.graph(band))).unflatten(1, (-1, 4)).transpose(0, 1)
        output = (0.2 * output).tanh()
        # Offsets of under a quarter of a cell cannot turn a tetrahedron inside out.
        offsets = output[..., 1:] * 0.4 / nodes.new_tensor(self.cells[::-1])
        sdf = distances.index_add(1, band, output[..., 0] * REACH / 4)
        return DeformedGrid(grid, sdf, grid.vertices.repeat(len(STRUCTURES), 1, 1).index_add(1, band, offsets), band)
