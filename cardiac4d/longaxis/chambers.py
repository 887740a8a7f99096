"""A view's chambers as lines in the patient, and what is measured on those: lengths, excursions and the atria."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cardiac4d.core.heart import BeatingMesh
from cardiac4d.geometry.loft import loft
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.longaxis.contours import at_index, centroids, contour, hinges, tip
from cardiac4d.longaxis.matching import at_phases
from cardiac4d.longaxis.network import LA, LV, MYO, RA, RV
from cardiac4d.longaxis.plane import Plane, VentricleAxis, unit

_POINTS = 49
_SMOOTHING = 1.5  # points: a reader's contour passes over the trabeculae
_DENSE_FRAMES = 20  # with fewer, a median would cut the peak of systole
_MOST_MISSING = 0.2  # of the frames, in which a valve may go unseen
_RING = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_WALLS = {"4ch": ("septal", "lateral"), "2ch": ("anterior", "inferior")}


@dataclass(frozen=True)
class Chambers:
    """One view at the stack's phases.

    lines: by border ("lv", "epi" and any of "rv", "la", "ra"), (frames, _POINTS, 3) LPS points from hinge to hinge.
    They start on the side of the RV or, in a two-chamber view, of the anterior wall. areas_mm2: (frames,), the atria's.
    """

    kind: str
    lines: dict[str, np.ndarray]
    areas_mm2: dict[str, np.ndarray]

    @classmethod
    def of(cls, plane: Plane, phases: np.ndarray, axis: VentricleAxis) -> "Chambers":
        maps, lines, areas = plane.maps, {}, {}
        order = -1 if plane.crop_to_lps[:3, 0] @ (axis.anterior if plane.kind == "2ch" else axis.septal) > 0 else 1
        for ventricle, atrium, borders in (
            (LV, LA, {"lv": [LV], "epi": [LV, MYO], "la": [LA]}),
            (RV, RA, {"rv": [RV], "ra": [RA]}),
        ):
            ends = hinges(maps[:, ventricle], maps[:, atrium])[:, ::order]
            seen = np.isfinite(ends).all((1, 2))
            if seen.mean() < 1 - _MOST_MISSING:
                continue
            for border, classes in borders.items():
                line = np.full((len(maps), _POINTS, 2), np.nan)
                centres = centroids(maps[seen, classes[0]])
                line[seen] = contour(maps[:, classes].sum(1)[seen], centres, ends[seen], _POINTS)
                if border != "epi":
                    line[:, [0, -1]] = ends
                lines[border] = at_phases(plane.to_lps(_steadied(_smoothed(line))), phases)
                if classes == [atrium]:
                    areas[border] = at_phases(np.where(seen, plane.areas_mm2(atrium), np.nan), phases)
        return cls(plane.kind, lines, areas)

    def hinges(self, border: str) -> np.ndarray:
        """(frames, 2, 3)."""
        return self.lines[border][:, [0, -1]]

    def tip(self, border: str) -> np.ndarray:
        """(frames,): the apex's fractional index along the line."""
        return tip(self.lines[border], self.hinges(border).mean(1))

    def apex(self, border: str) -> np.ndarray:
        """(frames, 3)."""
        return at_index(self.lines[border], self.tip(border))

    def length_mm(self, frame: int) -> float:
        return float(np.linalg.norm(self.apex("lv")[frame] - self.hinges("lv")[frame].mean(0)))


def long_axis_curves(views: Mapping[str, Chambers], axis: VentricleAxis) -> dict[str, np.ndarray]:
    """As `BeatingHeart.long_axis_mm`. views: by kind. In a three-chamber view the outflow tract breaks the wall."""
    curves = {"mitral": np.mean([view.hinges("lv").mean(1) @ axis.direction for view in views.values()], 0)}
    walled = [view for kind, view in views.items() if kind in _WALLS]
    if walled:
        curves["endocardium"] = np.mean([_run(view.lines["lv"])[:, -1] for view in walled], 0)
        curves["mid_wall"] = np.mean([_run((view.lines["lv"] + view.lines["epi"]) / 2)[:, -1] for view in walled], 0)
    for view in walled:
        run, (first, second) = _run(view.lines["lv"]), _WALLS[view.kind]
        curves[first] = at_index(run, view.tip("lv"))
        curves[second] = run[:, -1] - curves[first]
        if "rv" in view.lines:
            curves["rv_free_wall"] = at_index(_run(view.lines["rv"]), view.tip("rv"))
            curves["tricuspid"] = view.hinges("rv")[:, 0] @ axis.direction
    for valve in curves.keys() & {"mitral", "tricuspid"}:
        curves[valve] = curves[valve] - curves[valve].min()
    return curves


def atrial_meshes(views: Mapping[str, Chambers]) -> dict[str, BeatingMesh]:
    """Each holds its area-length volume: biplane where the two- and the four-chamber view both show it."""
    meshes = {}
    for key in ("la", "ra"):
        if showing := [views[kind] for kind in _WALLS if kind in views and key in views[kind].lines]:
            lengths = [view.lines[key][:, _POINTS // 2] - view.hinges(key).mean(1) for view in showing]
            areas = showing[0].areas_mm2[key] * showing[-1].areas_mm2[key]
            volumes = 8 / (3 * np.pi) * areas / np.linalg.norm(lengths, axis=-1).min(0)
            meshes[key] = _solid_through(showing[0].lines[key], volumes)
    return meshes


def _solid_through(line: np.ndarray, volumes_mm3: np.ndarray) -> BeatingMesh:
    """Elliptical rings on the chords between a (frames, _POINTS, 3) line's two sides, as deep as the volumes ask."""
    half = _POINTS // 2
    near, far = line[:, :half], line[:, :half:-1]
    middles, radii = (near + far) / 2, (near - far) / 2
    normal = unit(np.cross(radii[0, 0], line[0, half] - middles[0, 0]))
    flat = middles[:, :, None] + radii[:, :, None] * np.cos(_RING)[:, None]
    deep = np.linalg.norm(radii, axis=-1)[:, :, None, None] * np.outer(np.sin(_RING), normal)

    def mesh(depths: np.ndarray) -> BeatingMesh:
        rings = flat + depths[:, None, None, None] * deep
        surfaces = [loft(*parts) for parts in zip(rings, middles[:, 0], line[:, half], strict=True)]
        return BeatingMesh(np.stack([points for points, _ in surfaces]).astype(np.float32), surfaces[0][1])

    round_one = mesh(np.ones(len(line)))
    return mesh(volumes_mm3 / enclosed_volume(round_one.points, round_one.triangles))


def _smoothed(line: np.ndarray) -> np.ndarray:
    """(frames, points, 2), with the ends where they were. Smoothing what was lost again keeps the apex's curve."""
    straight = np.linspace(line[:, 0], line[:, -1], line.shape[1], axis=1)
    bends = line - straight
    mirrored = np.concatenate([bends, -bends[:, -2:0:-1]], 1)
    once = ndimage.gaussian_filter1d(mirrored, _SMOOTHING, axis=1, mode="wrap")
    again = ndimage.gaussian_filter1d(mirrored - once, _SMOOTHING, axis=1, mode="wrap")
    return straight + (once + again)[:, : line.shape[1]]


def _steadied(line: np.ndarray) -> np.ndarray:
    """A median over three frames. Without it, whichever frame erred most would be taken for ED or ES."""
    whole = at_phases(line, np.arange(len(line)))
    return ndimage.median_filter(whole, (3, 1, 1), mode="wrap") if len(line) >= _DENSE_FRAMES else whole


def _run(line: np.ndarray) -> np.ndarray:
    """(frames, points): millimetres along a line from its start."""
    return np.linalg.norm(np.diff(line, axis=1, prepend=line[:, :1]), axis=-1).cumsum(1)
