"""Echo: other ways from one frame's masks to its cavity and wall, with the settings of FeEcho4D's comparison."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist
from vtkmodules.util.numpy_support import vtk_to_numpy

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.evaluation.echo_speed import vtk_surface
from cardiac4d.radial.angles import distinct_slices, mirrored
from cardiac4d.radial.embedding import embed
from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.fit import FrameFit, fit_frame, to_heart
from cardiac4d.radial.ghd.pose import BASE, find_edges, find_pose
from cardiac4d.radial.ghd.solver import POINTS

try:
    import pycpd
    import trimesh
except ModuleNotFoundError as error:
    raise Refusal(f"The echo baselines need {error.name}; install Cardiac4D with its extra `all`.") from None

# From (slices, rows, columns) masks and which of them are drawn, a heart of one frame.
Surfaces = Callable[[np.ndarray, np.ndarray, RadialGrid], BeatingHeart]

_CPD_ALPHA, _CPD_BETA_MM = 5.0, 3.0
_CPD_EVERY, _CPD_POINTS = 3, 1500  # of the template's vertices, and of the edges: a step costs the first's cube
_FETAL_LENGTH_MM = 26  # the longest; CPD's settings are for a fetus, so an adult's ventricle is shrunk to this
_ICP_STIFFNESSES = (5.0, 2.0, 1.0, 0.5, 0.1)


def our_fit(masks: np.ndarray, drawn: np.ndarray, grid: RadialGrid) -> BeatingHeart:
    return to_heart([fit_frame(masks, drawn, grid)], grid)


def marching_cubes(masks: np.ndarray, drawn: np.ndarray, grid: RadialGrid) -> BeatingHeart:
    """On voxels of a pixel's size, each from the nearest drawn slice. The first slice must be drawn."""
    slices = distinct_slices(drawn)
    nearest = np.abs(np.arange(grid.slices)[:, None] - np.r_[slices, grid.slices - 1]).argmin(axis=1)
    stack = np.stack([*masks[slices], mirrored(masks[0], grid)])[nearest]
    step = min(grid.pixel_mm)
    used_mm = (np.argwhere(stack.any(axis=0))[:, ::-1] - grid.centre) * grid.pixel_mm
    reach = np.abs(used_mm).max(axis=0) // step + 3
    across, down = (np.arange(-steps, steps + 1) * step for steps in reach)
    voxels = embed(stack, grid, across, down)

    def surface(value: int) -> BeatingMesh:
        found = vtk_surface((voxels == value).view(np.uint8))
        points = (vtk_to_numpy(found.GetPoints().GetData()) - reach[[0, 0, 1]]) * step
        triangles = vtk_to_numpy(found.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
        return BeatingMesh((points @ grid.to_lps[:3, :3].T + grid.to_lps[:3, 3])[None], triangles)

    return BeatingHeart({"lv": surface(CAVITY), "myo": surface(WALL)}, grid.long_axis)


def morphing(morph: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Surfaces:
    """The template, placed as for our fit, and then moved by `morph(vertices, the wall's edge points)`."""

    def surfaces(masks: np.ndarray, drawn: np.ndarray, grid: RadialGrid) -> BeatingHeart:
        slices = distinct_slices(drawn)
        edges = find_edges(masks[slices], slices, grid, POINTS)
        cup = find_pose(edges).cup
        moved = morph(template.wall_points(cup).astype(float), edges.points[:, edges.kinds != BASE].T.astype(float))
        cup[:, : template.WALL_RINGS] = moved[:-2].T.reshape(3, template.WALL_RINGS, -1)  # the last two are the poles
        return to_heart([FrameFit(cup, missed=0, cut_off=edges.cut_off)], grid)

    return surfaces


def coherent_point_drift(vertices: np.ndarray, targets: np.ndarray) -> np.ndarray:
    scale = max(np.ptp(vertices[:, 2]) / _FETAL_LENGTH_MM, 1)
    vertices, targets = vertices / scale, targets / scale
    some = vertices[::_CPD_EVERY]
    _, (_, weights) = pycpd.DeformableRegistration(
        X=targets[:_CPD_POINTS], Y=some, alpha=_CPD_ALPHA, beta=_CPD_BETA_MM, max_iterations=150, tolerance=1e-3, w=0
    ).register()
    return scale * (vertices + np.exp(-cdist(vertices, some, "sqeuclidean") / (2 * _CPD_BETA_MM**2)) @ weights)


def nonrigid_icp(vertices: np.ndarray, targets: np.ndarray) -> np.ndarray:
    _, aligned, _ = trimesh.registration.icp(
        vertices, targets, threshold=1e-6, max_iterations=10, reflection=False, scale=False
    )
    mesh = trimesh.Trimesh(aligned, template.wall_triangles(), process=False)
    edge = mesh.edges_unique_length.mean() / mesh.scale  # trimesh divides each edge's stiffness by its length
    steps = [(stiffness * edge, 0, 0, 30) for stiffness in _ICP_STIFFNESSES]  # no landmarks, no normals
    return trimesh.registration.nricp_amberg(mesh, targets, steps=steps, use_faces=False)


SURFACES: dict[str, Surfaces] = {
    "ours": our_fit,
    "marching cubes": marching_cubes,
    "placed template": morphing(lambda vertices, _: vertices),
    "non-rigid CPD": morphing(coherent_point_drift),
    "non-rigid ICP": morphing(nonrigid_icp),
}
