"""The model's coordinates, in which its surfaces cannot cross, and the meshes that they stand for.

Heart space is in millimetres. z runs across the slices from the base to the apex, and x from the RV to the LV.

The LV's rings lie in planes of constant z, with their vertices on fixed rays from a centre line, the epicardium's
beyond the endocardium's. The RV's lie in the space outside the epicardium, unrolled into an angle about that line and
a depth. There a crescent is a plain blob, and its vertices too lie on fixed rays, which end short of the epicardium.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiac4d.core.heart import BeatingMesh, SliceShifts
from cardiac4d.core.structures import LV, MYO, RV
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.model.template import (
    BORDERS,
    BORDERS_OF,
    COLUMNS,
    EPI,
    LEVELS,
    LID,
    OUTER_BORDER,
    RIM,
    RINGS,
    angles,
    ring_at,
    template,
    triangles,
)

THINNEST_WALL = 0.028  # of the LV's length: about 2.5 mm
_SEPTAL_GAP = 0.0012  # likewise: flat triangles cut a curved septum by less than this
_CORNER_CUT = 0.3  # of the second difference of its radii
_WIDEST_ANGLE = 2.8  # radians from the septum's middle that the RV may reach
_STEEPEST_RADII = 0.33  # of a half-width: the most by which one of the RV's radii exceeds the next
_TIP_RINGS = 4
_LOWEST_LID = 0.1  # of the template's
_RIM_HEIGHT = 0.6  # of the relief


@dataclass(frozen=True)
class HeartShape:
    """A heart in every frame. Borders are "lv", "epi" and, where there is one, "rv".

    to_lps: (4, 4), rigid, from heart space. mirrored: as for `template`.
    length_mm: the LV's. relief_mm: how far the lids rise above the first rings.
    ends: by border, (frames, 2): z of its first ring and of its pole. The LV's two borders share the first.
    centres: (frames, RINGS, 2), x and y of the centre line at the epicardium's rings.
    log_radii: by border, (frames, RINGS, columns): of millimetres, or for the RV of its section's half-widths.
    rv_sections: (frames, RINGS, 4): the angle of the RV's middle from the septum's; and the logarithms of its middle's
    depth in millimetres, its half-width in radians and its half-depth in millimetres.
    rv_lid: (frames, 1 + LID, columns), millimetres by which the RV's lid rises beyond the template's.
    tilt: (frames, 2), the valve plane's rise in z along x and y. It fades towards the apex.
    """

    to_lps: np.ndarray
    mirrored: bool
    length_mm: float
    relief_mm: float
    ends: dict[str, np.ndarray]
    centres: np.ndarray
    log_radii: dict[str, np.ndarray]
    rv_sections: np.ndarray
    rv_lid: np.ndarray
    tilt: np.ndarray

    @classmethod
    def unfitted(
        cls, to_lps: np.ndarray, mirrored: bool, length_mm: float, relief_mm: float, ends: dict[str, np.ndarray]
    ) -> "HeartShape":
        """With its ends and nothing else."""
        frames = len(ends[LV])
        centres, sections = np.zeros((frames, RINGS, 2)), np.zeros((frames, RINGS, 4))
        lid = np.zeros((frames, 1 + len(LID), COLUMNS[RV]), np.float32)
        return cls(to_lps, mirrored, length_mm, relief_mm, ends, centres, {}, sections, lid, np.zeros((frames, 2)))

    @property
    def frames(self) -> int:
        return len(self.centres)

    def meshes(self) -> dict[str, BeatingMesh]:
        return {key: self.mesh(key) for key in self.structures}

    def mesh(self, structure: str) -> BeatingMesh:
        """In LPS."""
        axes, origin = self.to_lps[:3, :3].T.astype(np.float32), self.to_lps[:3, 3].astype(np.float32)
        return BeatingMesh(self.points(structure) @ axes + origin, triangles(structure))

    @property
    def structures(self) -> tuple[str, ...]:
        return tuple(key for key, border in OUTER_BORDER.items() if border in self.log_radii)

    def volumes(self, structure: str) -> np.ndarray:
        """(frames,), mm3."""
        return enclosed_volume(self.points(structure), triangles(structure))

    def points(self, structure: str) -> np.ndarray:
        """(frames, vertices, 3) in heart space."""
        grid = {LV: self._left_cavity, MYO: self._wall, RV: self._right_cavity}[structure]()
        points = np.concatenate([grid[:, 0, :1], grid[:, 1:-1].reshape(self.frames, -1, 3), grid[:, -1, :1]], 1)
        if self.tilt.any():
            frame = np.arange(self.frames)[:, None]
            points[..., 2] += self._rise(frame, points) * (1 - self.level(EPI, frame, points[..., 2]))
        return points.astype(np.float32)

    def untilted(self, frame: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The z that (..., 3) points of these frames would have with no tilt."""
        (base, apex), rise = np.moveaxis(self.ends[EPI][frame], -1, 0), self._rise(frame, points)
        return apex - (apex - points[..., 2]) * (apex - base) / (apex - base - rise)

    def level(self, border: str, frame: np.ndarray, z: np.ndarray) -> np.ndarray:
        """0 at the border's first ring and 1 at its pole."""
        base, apex = (end.take(frame) for end in self.ends[border].T)
        return (z - base) / (apex - base)

    def heights(self, border: str) -> np.ndarray:
        """(frames, RINGS + 1): z of the rings and the pole."""
        base, apex = self.ends[border].T[..., None]
        return base + LEVELS * (apex - base)

    def centre_line(self, border: str) -> np.ndarray:
        """(frames, RINGS + 1, 2), at the rings and the pole of one of the LV's borders."""
        frame = np.arange(self.frames)[:, None]
        return between_rings(self.centres, frame, ring_at(self.level(EPI, frame, self.heights(border))))

    def radii(self, border: str) -> np.ndarray:
        """(frames, RINGS + 1, columns), millimetres, of one of the LV's borders."""
        radii = np.pad(np.exp(self.log_radii[border]), ((0, 0), (0, 1), (0, 0)))
        if border == EPI:
            cavity, frame, least = self.radii(LV), np.arange(self.frames)[:, None], THINNEST_WALL * self.length_mm
            for rise, run in ((0, least), (-0.7 * least, 0.7 * least), (0.7 * least, 0.7 * least)):
                level = self.level(LV, frame, self.heights(EPI) + rise)
                inner = between_rings(cavity, frame, ring_at(level))
                radii = np.maximum(radii, (inner + run) * (level < 1)[..., None])
        return radii

    def unrolled(self, frame: np.ndarray, xy: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The RV's points as their angles from the septum's middle, and their depths beyond the epicardium."""
        z = np.minimum(z, self.heights(RV)[frame, RINGS - _TIP_RINGS])
        ring = ring_at(self.level(EPI, frame, z))
        x, y = np.moveaxis(xy - between_rings(self.centres, frame, ring), -1, 0)
        angle = np.arctan2(-y, -x)
        return angle, np.hypot(x, y) - self._epicardium(frame, ring, angle)

    def of_frames(self, frames: list[int]) -> "HeartShape":
        return self.mapped(lambda values: values[frames])

    def joined(self, others: list["HeartShape"]) -> "HeartShape":
        """With the frames of these after its own."""
        theirs = iter(zip(*(other._coordinates() for other in others), strict=True))
        return self.mapped(lambda values: np.concatenate([values, *next(theirs, ())]))

    def _coordinates(self) -> list[np.ndarray]:
        by_border = [part[border] for part in (self.ends, self.log_radii) for border in BORDERS if border in part]
        return [self.centres, self.rv_sections, self.rv_lid, self.tilt, *by_border]

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "HeartShape":
        """With a function applied to each of its (frames, ...) coordinates."""
        centres, rv_sections, rv_lid, tilt, *by_border = map(function, self._coordinates())
        borders = [border for border in BORDERS if border in self.ends]
        ends, log_radii = (dict(zip(borders, by_border[start:], strict=False)) for start in (0, len(borders)))
        return replace(
            self, centres=centres, rv_sections=rv_sections, rv_lid=rv_lid, tilt=tilt, ends=ends, log_radii=log_radii
        )

    def with_base(self, ventricle: str, z: np.ndarray) -> "HeartShape":
        """With the first rings of the "lv" or the "rv" at (frames,) heights, but short of the apex."""
        z = np.minimum(z, self.ends[ventricle][:, 1] - 0.05 * self.length_mm)
        ends = {key: np.column_stack([z, self.ends[key][:, 1]]) for key in BORDERS_OF[ventricle]}
        return replace(self, ends=self.ends | ends)

    def without(self, shifts: SliceShifts) -> "HeartShape":
        """As `shifts.undo` would move its vertices."""
        on_axis = self.to_lps[:3, 3] + self.heights(EPI)[:, :-1, None] * self.to_lps[:3, 2]
        return replace(self, centres=self.centres + (shifts.undo(on_axis) - on_axis) @ self.to_lps[:3, :2])

    def scaled(self, border: str, factors: np.ndarray) -> "HeartShape":
        """With a border's radii multiplied by (frames,) factors."""
        log_radii = self.log_radii[border] + np.log(factors, dtype=np.float32)[:, None, None]
        return replace(self, log_radii=self.log_radii | {border: log_radii})

    def _rise(self, frame: np.ndarray, points: np.ndarray) -> np.ndarray:
        rise = ((points[..., :2] - self.centres[frame, 0]) * self.tilt[frame]).sum(-1)
        return np.minimum(rise, 0.6 * np.diff(self.ends[EPI])[frame, 0])  # any more would fold space

    @cached_property
    def _septum(self) -> np.ndarray:
        """The epicardium's radii, and more where it bends so sharply that the RV's flat triangles would cut it."""
        rays, radii = np.stack([np.cos(angles(EPI)), np.sin(angles(EPI))]), self.radii(EPI)
        slopes = np.diff(radii + self.centre_line(EPI) @ rays, axis=1) / np.diff(LEVELS)[:, None]
        bulges = -np.diff(slopes, axis=1).clip(max=0) * np.diff(LEVELS)[1:, None]
        return (radii + _SEPTAL_GAP * self.length_mm + _CORNER_CUT * np.pad(bulges, ((0, 0), (1, 1), (0, 0)))).astype(
            np.float32
        )

    def _epicardium(self, frame: np.ndarray, ring: np.ndarray, angle: np.ndarray) -> np.ndarray:
        """The radius that the RV must stay beyond."""
        radii, columns = self._septum, COLUMNS[EPI]
        place, before = (angle + np.pi) * (columns / (2 * np.pi)), np.minimum(ring.astype(np.intp), RINGS - 1)
        column, start = place.astype(np.intp), (frame * (RINGS + 1) + before) * columns
        left, right, across, down = (
            start + column % columns,
            start + (column + 1) % columns,
            place - column,
            ring - before,
        )
        upper, lower = (radii.take(left + n) * (1 - across) + radii.take(right + n) * across for n in (0, columns))
        return upper + down * (lower - upper)

    def _rings(self, border: str) -> np.ndarray:
        """(frames, RINGS + 1, columns, 3). A pole is a ring of no size."""
        rays = np.stack([np.cos(angles(border)), np.sin(angles(border))], -1)
        xy = self.centre_line(border)[:, :, None] + self.radii(border)[..., None] * rays
        return np.concatenate([xy, np.broadcast_to(self.heights(border)[..., None, None], (*xy.shape[:3], 1))], -1)

    def _left_cavity(self) -> np.ndarray:
        rings = self._rings(LV)
        centre = np.column_stack([self.centres[:, 0], self.ends[LV][:, 0]])[:, None, None]
        lid = centre + np.r_[0, LID][:, None, None] * (rings[:, :1] - centre)
        lid[..., 2] -= self.relief_mm * template(self.mirrored).lv_lid
        return np.concatenate([lid, rings], 1)

    def _wall(self) -> np.ndarray:
        inner, outer = self._rings(LV), self._rings(EPI)
        across = outer[:, :1] - inner[:, :1]
        rim = inner[:, :1] + (1 - np.cos(RIM))[:, None, None] / 2 * across
        height = np.minimum(np.linalg.norm(across, axis=-1) / 2, _RIM_HEIGHT * self.relief_mm)
        rim[..., 2] -= np.sin(RIM)[:, None] * height
        return np.concatenate([inner[:, ::-1], rim, outer], 1)

    def _right_cavity(self) -> np.ndarray:
        middle, *logarithms = np.moveaxis(self.rv_sections[:, :, None], -1, 0)
        middle = middle.clip(-0.7 * _WIDEST_ANGLE, 0.7 * _WIDEST_ANGLE)
        depth, half_width, half_depth = np.exp(logarithms)
        sideways, outwards = half_width * np.sin(angles(RV)), half_depth * np.cos(angles(RV))
        inverse_reach = np.maximum(-outwards / depth, np.abs(sideways) / (_WIDEST_ANGLE - np.sign(sideways) * middle))
        radii = 1 / np.maximum(np.exp(-self.log_radii[RV]), inverse_reach)
        steepest = _STEEPEST_RADII / np.maximum(
            half_width * (0.7 + 1.7 * depth / self.length_mm), 1
        )  # less in a wide RV
        for step in (1, 2, 4):  # a spike's long edges would cut across the septum's curve
            nearby = np.minimum(np.roll(radii, step, 2), np.roll(radii, -step, 2))
            radii = np.minimum(radii, nearby + steepest * step)

        ring = np.r_[np.zeros(len(LID) + 1, int), np.arange(RINGS), RINGS - 1]
        shares, roundest = np.r_[0, LID, np.ones(RINGS), 0][:, None], radii.min(2, keepdims=True)[:, ring]
        radii = shares * (roundest + shares**2 * (radii[:, ring] - roundest))  # the lid's inner rings have no corners
        angle, depth = middle[:, ring] + radii * sideways[:, ring], depth[:, ring] + radii * outwards[:, ring]
        z = np.repeat(self.heights(RV)[:, np.r_[ring[:-1], RINGS], None], COLUMNS[RV], 2)
        lid = self.relief_mm * template(self.mirrored).rv_lid
        z[:, : len(LID) + 1] -= np.maximum(lid + self.rv_lid, _LOWEST_LID * lid)

        frame = np.arange(self.frames)[:, None, None]
        # Where the surface lies almost flat, at the lid and the tip, it must not be sheared by the epicardium's slope.
        flat = z.clip(z[:, len(LID) + 1, None], z[:, -_TIP_RINGS - 1, None])
        by_septum = (1 - depth / (0.1 * self.length_mm)).clip(0, 1) * (z < flat)
        beside = ring_at(self.level(EPI, frame, flat + by_septum * (z - flat)))
        radius = self._epicardium(frame, beside, angle) + depth
        x, y = np.moveaxis(between_rings(self.centres, frame, beside), -1, 0)
        return np.stack([x - radius * np.cos(angle), y - radius * np.sin(angle), z], -1)


def between_rings(values: np.ndarray, frame: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """(..., channels): (frames, rings, channels) values at fractional rings. The last ring's hold beyond it."""
    rings, rows = values.shape[1], values.reshape(-1, values.shape[2])
    before = np.minimum(ring.astype(np.intp), rings - 2)
    first, second = (rows.take(frame * rings + before + step, axis=0) for step in (0, 1))
    return first + np.minimum(ring - before, 1)[..., None] * (second - first)
