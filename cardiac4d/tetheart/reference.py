"""The heart as it is built from one whole frame, with all that moving it to other frames needs."""

from dataclasses import dataclass

from torch import Tensor

from cardiac4d.heart import BeatingHeart, BeatingMesh
from cardiac4d.structures import STRUCTURES
from cardiac4d.tetheart.locate import find_view
from cardiac4d.tetheart.networks.model import TetHeart
from cardiac4d.tetheart.networks.motion import Cage, Rest
from cardiac4d.tetheart.slices import Slab
from cardiac4d.tetheart.solid import Solids
from cardiac4d.tetheart.view import transform


@dataclass(frozen=True)
class Reference:
    """view_to_lps: (4, 4). queries: (width, voxels), with which the assembler looks at other frames."""

    frame: int
    view_to_lps: Tensor
    queries: Tensor
    contours: Solids
    rest: Rest

    @classmethod
    def build(cls, model: TetHeart, stack: Slab, frame: int, mirror_too: bool) -> "Reference":
        view_to_lps = find_view(model, stack)
        encoded = model.encode(*stack.pictures(view_to_lps, model.config.picture_size), mirror_too)
        queries = model.queries(encoded)
        sight = model.see(queries, encoded, model.neighbourhood(encoded))
        contours = sight.solids(0)
        cage = Cage.around(model.shape(sight.volumes, contours).tidy_surfaces(), model.config.motion_grid)
        return cls(frame, view_to_lps, queries, contours, Rest.of(cage, sight))

    @property
    def cage(self) -> Cage:
        return self.rest.cage

    def in_patient_space(self, points: list[Tensor]) -> dict[str, Tensor]:
        """Each mesh's (..., 3) points, from view space to LPS millimetres."""
        return {key: transform(self.view_to_lps, part).cpu() for key, part in zip(STRUCTURES, points, strict=True)}

    def heart(self, points: list[Tensor]) -> BeatingHeart:
        """From each mesh's (frames, vertices, 3) points in view space."""
        meshes = {
            key: BeatingMesh(part.numpy(), surface.triangles.int().cpu().numpy())
            for (key, part), surface in zip(self.in_patient_space(points).items(), self.cage.surfaces, strict=True)
        }
        axis = self.view_to_lps[:3, 2]
        return BeatingHeart(meshes, long_axis=(axis / axis.norm()).cpu().numpy(), from_short_axis=True)
