"""Both ventricles' walls as one tetrahedral mesh, with named surfaces, ventricular coordinates and fibres."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.structures import LV, MYO, RV, VENTRICULAR, with_wall
from cardiac4d.geometry.isosurface import isosurface
from cardiac4d.geometry.rasterise import rasterise
from cardiac4d.measurements.short_axis import axes_about
from cardiac4d.model.projection import shape_of
from cardiac4d.model.template import COLUMNS, LID, RV_WALL, VALVES, is_template, template, triangles
from cardiac4d.results.export.stuffing import boundary, corner_slopes, fill, volumes

SURFACES = ("epicardium", "lv_endocardium", "rv_endocardium", "rv_septum", *(f"{valve}_rim" for valve in VALVES))
HELIX_DEGREES = 60  # at the endocardium, and its negative at the epicardium
_VOXELS_A_LENGTH = 90
_RV_VALVES = ("tricuspid", "pulmonary")
_OPENING = 1.8  # standard deviations of a valve's area; 2 would be its very edge
_GROOVE = 2.2  # RV walls: a narrower gap between the RV's cavity and the LV's wall is filled


@dataclass(frozen=True)
class SimulationMesh:
    """nodes: (nodes, 3), LPS millimetres. tets: (tets, 4). in_rv: (tets,), whether each is of the RV's own wall.

    faces: (faces, 3), the boundary, facing outwards. surface: (faces,), each one's index in SURFACES.
    coordinates: by name, (nodes,). fibres, sheets: (tets, 3) unit vectors.
    """

    nodes: np.ndarray
    tets: np.ndarray
    in_rv: np.ndarray
    faces: np.ndarray
    surface: np.ndarray
    coordinates: dict[str, np.ndarray]
    fibres: np.ndarray
    sheets: np.ndarray


class _Anatomy:
    """One frame's distances to each structure, on a grid, and its valves. Only the heart model has an RV's valves."""

    def __init__(self, heart: BeatingHeart, frame: int) -> None:
        modelled = is_template(heart)
        keys = VENTRICULAR if modelled and RV in heart.meshes else with_wall(LV)
        self.points = {key: heart.meshes[key].points[frame].astype(float) for key in keys}
        self.axes = axes_about(heart.long_axis)
        self.length_mm = float(np.ptp(self.points[LV] @ heart.long_axis))
        self.wall_mm, self.voxel_mm = RV_WALL * self.length_mm, self.length_mm / _VOXELS_A_LENGTH
        self.mirrored = modelled and shape_of(heart).mirrored
        self.valves = {
            name: template(self.mirrored).valve(name) for name in VALVES if modelled and VALVES[name] in keys
        }

        everything = np.concatenate(list(self.points.values()))
        self.origin = everything.min(0) - 2 * self.wall_mm
        grid = np.diag([self.voxel_mm] * 3 + [1.0])
        grid[:3, 3] = self.origin
        shape = tuple(np.ceil((everything.max(0) + 2 * self.wall_mm - self.origin) / self.voxel_mm).astype(int)[::-1])
        meshes = {key: BeatingMesh(self.points[key][None], heart.meshes[key].triangles) for key in keys}
        inside = {key: rasterise(mesh, grid, shape)[0] for key, mesh in meshes.items()}
        self.distances = {key: ndimage.distance_transform_edt(~mask, self.voxel_mm) for key, mask in inside.items()}

    def distance(self, key: str, places: np.ndarray) -> np.ndarray:
        if key not in self.distances:
            return np.full(len(places), np.inf)
        return ndimage.map_coordinates(self.distances[key], ((places - self.origin) / self.voxel_mm).T[::-1], order=1)

    def beyond_valve(self, name: str, places: np.ndarray) -> np.ndarray:
        """About how far places lie outside the ellipse that the valve casts along the long axis, in millimetres."""
        corners = self.points[VALVES[name]][(faces := triangles(VALVES[name]))[self.valves[name][faces].any(1)]]
        areas = np.abs(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) @ self.axes[2])
        centres = corners.mean(1) @ self.axes[:2].T
        variances, directions = np.linalg.eigh(np.cov(centres.T, aweights=areas))
        offsets = (places @ self.axes[:2].T - np.average(centres, 0, areas)) @ directions
        reach = np.linalg.norm(offsets / (_OPENING * np.sqrt(variances)), axis=1).clip(1e-6)
        return np.linalg.norm(offsets, axis=1) * (1 - 1 / reach)

    def over_rv(self, places: np.ndarray) -> np.ndarray:
        """Which places are nearer to the RV's lid than to its side."""
        return KDTree(self.points[RV]).query(places)[1] <= (len(LID) + 1) * COLUMNS[RV]

    def tissue(self) -> tuple[np.ndarray, np.ndarray]:
        """The points and triangles of the LV's wall together with the RV's, which is open over its two valves."""
        tissue = self.distances[MYO] == 0
        if RV in self.distances:
            to_rv, to_wall = self.distances[RV], self.distances[MYO]
            around = (to_rv < self.wall_mm + self.voxel_mm / 2) | (to_rv + to_wall < _GROOVE * self.wall_mm)
            voxels = np.argwhere(around & (to_rv > 0) & (self.distances[LV] > 0) & ~tissue)
            places = self.origin + self.voxel_mm * voxels[:, ::-1]
            opened = np.minimum(*(self.beyond_valve(name, places) for name in _RV_VALVES)) < 0
            opened[opened] = self.over_rv(places[opened])
            tissue[tuple(voxels[~opened].T)] = True
        points, faces = isosurface(0.5 - ndimage.gaussian_filter(tissue.astype(np.float32), 0.9))
        return self.origin + self.voxel_mm * points, faces


def ventricles(heart: BeatingHeart, frame: int, lateral: np.ndarray | None = None) -> SimulationMesh:
    """lateral: (3,), the direction at which the rotational coordinate starts."""
    anatomy, axes = _Anatomy(heart, frame), axes_about(heart.long_axis, lateral)
    nodes, tets = fill(*anatomy.tissue())
    faces = boundary(tets)
    surface = _surfaces(anatomy, nodes[faces], heart.long_axis)

    def on(*names: str) -> np.ndarray:
        return np.unique(faces[np.isin(surface, [SURFACES.index(name) for name in names])])

    slopes = corner_slopes(nodes, tets)
    inner, outer = on("lv_endocardium", "rv_endocardium"), on("epicardium", "rv_septum")
    transmural = _harmonic(tets, slopes, volumes(nodes, tets), inner, np.setdiff1d(outer, inner))
    x, y, z = axes @ (nodes - anatomy.points[LV].mean(0)).T
    coordinates = {
        "transmural": transmural,
        "apicobasal": (z.max() - z) / np.ptp(z),
        "rotational": np.arctan2(-y if anatomy.mirrored else y, x),
        "transventricular": np.where(anatomy.distance(MYO, nodes) > anatomy.voxel_mm, 1.0, -1.0),
    }

    sheets = _unit((slopes * transmural[tets][:, None]).sum(-1), nodes[tets[:, 0]] - anatomy.points[LV].mean(0))
    around = _unit(np.cross(sheets, heart.long_axis), np.cross(sheets, axes[0]))
    helix = np.radians(HELIX_DEGREES * (1 - 2 * transmural[tets].mean(1, keepdims=True)))
    fibres = np.cos(helix) * around * (-1 if anatomy.mirrored else 1) + np.sin(helix) * np.cross(sheets, around)
    in_rv = coordinates["transventricular"][tets].mean(1) > 0
    return SimulationMesh(nodes, tets, in_rv, faces, surface, coordinates, fibres, sheets)


def _surfaces(anatomy: _Anatomy, corners: np.ndarray, long_axis: np.ndarray) -> np.ndarray:
    """(faces,): indices in SURFACES, from the boundary's (faces, 3, 3) corners."""
    centres, near = corners.mean(1), 1.2 * anatomy.voxel_mm
    normals = _unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), long_axis)
    to_lv, to_wall, to_rv = (anatomy.distance(key, centres) for key in (LV, MYO, RV))
    found = {
        "lv_endocardium": to_lv < near,
        "rv_endocardium": to_rv < near,
        "rv_septum": (to_rv < near) & (to_wall < near),
    }

    depth = (centres @ long_axis - (anatomy.points[MYO] @ long_axis).min()) / anatomy.length_mm
    inwards = (np.cross(anatomy.points[LV].mean(0) - centres, long_axis) * np.cross(normals, long_axis)).sum(1) > 0
    lv_rim = (to_wall < near) & (np.minimum(to_lv, to_rv) > near) & (depth < 0.2)
    found["mitral_rim"] = lv_rim & (inwards | (normals @ long_axis < -0.75))
    if anatomy.valves:
        nearer = anatomy.beyond_valve("aortic", centres) < anatomy.beyond_valve("mitral", centres)
        found["aortic_rim"] = found["mitral_rim"] & nearer
    for name in anatomy.valves.keys() & _RV_VALVES:
        cut = (anatomy.beyond_valve(name, centres) < 1.5 * near) & (to_rv > near) & (to_rv < 2 * anatomy.wall_mm)
        cut[cut] = anatomy.over_rv(centres[cut])
        found[f"{name}_rim"] = cut

    surface = np.zeros(len(centres), np.int32)
    for name in filter(found.__contains__, SURFACES):
        surface[found[name]] = SURFACES.index(name)
    return surface


def _harmonic(
    tets: np.ndarray, slopes: np.ndarray, sizes: np.ndarray, zeros: np.ndarray, ones: np.ndarray
) -> np.ndarray:
    """(nodes,): the solution of Laplace's equation between two sets of nodes. slopes: (tets, 3, 4), of each corner."""
    entries = slopes.swapaxes(1, 2) @ slopes * sizes[:, None, None]
    stiffness = sparse.csr_array((entries.ravel(), (tets.repeat(4, 1).ravel(), np.tile(tets, 4).ravel())))
    values, free = np.zeros(stiffness.shape[0]), np.ones(stiffness.shape[0], bool)
    values[ones], free[zeros], free[ones] = 1, False, False
    values[free] = cg(stiffness[free][:, free], -stiffness[free] @ values)[0]
    return values.clip(0, 1)


def _unit(vectors: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    vectors = np.where(np.linalg.norm(vectors, axis=1, keepdims=True) > 1e-9, vectors, otherwise)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
