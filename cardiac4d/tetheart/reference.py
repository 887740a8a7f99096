"""The heart as it is built from one whole frame, with all that moving it to other frames needs."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from cardiac4d.core.heart import BY_A_STACK, BeatingHeart, BeatingMesh
from cardiac4d.core.structures import VENTRICULAR
from cardiac4d.geometry.surface import Surface
from cardiac4d.tetheart.contours import ContourStack
from cardiac4d.tetheart.labels import LabelMasks
from cardiac4d.tetheart.locate import Location, locate
from cardiac4d.tetheart.networks.encoder import ENDOCARDIUM, EPICARDIUM
from cardiac4d.tetheart.networks.model import TetHeart
from cardiac4d.tetheart.networks.motion import Cage, Observation, Rest
from cardiac4d.tetheart.slices import Slab
from cardiac4d.tetheart.view import transform


@dataclass(frozen=True)
class Reference:
    """view_to_lps: (4, 4). queries: (width, voxels), with which the assembler looks at other frames.

    observation: what the network made of the frame. contours: those that were meshed, which may be a user's.
    """

    frame: int
    view_to_lps: Tensor
    queries: Tensor
    observation: Observation
    contours: ContourStack
    rest: Rest
    warnings: tuple[str, ...] = ()

    @classmethod
    def build(
        cls, model: TetHeart, stack: Slab, frame: int, mirror_too: bool, labels: LabelMasks | None
    ) -> "Reference":
        location = Location(labels.view()) if labels and labels.drawn.all() else locate(model, stack)
        view_to_lps = location.view_to_lps
        encoded = model.encode(*stack.images(view_to_lps, model.config.image_size), mirror_too)
        queries = model.queries(encoded)
        observation = model.see(queries, encoded, model.neighbourhood(encoded))
        contours = labels.over(observation.contour_stack(0), view_to_lps) if labels else observation.contour_stack(0)
        cage = Cage.around(model.shape(observation.volumes, contours).tidy_surfaces(), model.config.motion_grid)
        return cls(frame, view_to_lps, queries, observation, contours, Rest.of(cage, observation), location.warnings)

    @cached_property
    def outer(self) -> Tensor:
        """(vertices,) of the wall: 0 on its inner face, 1 on its outer face, and between the two on its rim."""
        wall = self.cage.surfaces[1].points
        inner, outer = (self.contours.border_at(b, wall, open_base=True).abs() for b in (ENDOCARDIUM, EPICARDIUM))
        return (2 * inner / (inner + outer + 1e-6) - 0.5).clamp(0, 1)

    def lv_volumes(self, points: Tensor) -> Tensor:
        """(frames,), from the LV's (frames, vertices, 3) points."""
        return torch.stack([Surface(frame, self.cage.surfaces[0].triangles).volume() for frame in points])

    @property
    def cage(self) -> Cage:
        return self.rest.cage

    def in_patient_space(self, points: list[Tensor]) -> dict[str, Tensor]:
        """Each mesh's (..., 3) points, from view space to LPS millimetres."""
        return {key: transform(self.view_to_lps, part).cpu() for key, part in zip(VENTRICULAR, points, strict=True)}

    def heart(self, points: list[Tensor]) -> BeatingHeart:
        """From each mesh's (frames, vertices, 3) points in view space."""
        meshes = {
            key: BeatingMesh(part.numpy(), surface.triangles.int().cpu().numpy())
            for (key, part), surface in zip(self.in_patient_space(points).items(), self.cage.surfaces, strict=True)
        }
        axis = self.view_to_lps[:3, 2]
        return BeatingHeart(meshes, long_axis=(axis / axis.norm()).cpu().numpy(), determined=BY_A_STACK)
