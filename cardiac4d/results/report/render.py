"""The 3D heart, rendered without a graphics card or a display."""

import numpy as np

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.structures import MYO, STRUCTURES
from cardiac4d.geometry.mesh import integer_ranges
from cardiac4d.measurements.display import wall_maps
from cardiac4d.measurements.segments import vertex_segments
from cardiac4d.measurements.short_axis import along, axes_about

_TILT = np.radians(25)  # the eye is this far above the base's plane, so that it sees into the cavity
_MARGIN = 0.02
_LIGHT = np.array([-0.35, -0.4, -0.85])  # towards the lamp, as (right, down, away)
_AMBIENT = 0.4


class HeartRenderer:
    """The heart from outside, its wall coloured by thickness: base up and septum left, at one scale in all frames."""

    def __init__(self, heart: BeatingHeart, measurements: Measurements, pixels: int = 300) -> None:
        heart, segments = heart.aligned, measurements.segments
        enclosed = {STRUCTURES[key].around for key in heart.meshes}
        self._meshes = {key: mesh for key, mesh in heart.meshes.items() if key not in enclosed}
        self._pixels = pixels
        self._thickness = wall_maps(segments, measurements.ed_frame)["thickness_mm"] if segments else None
        self._segment = vertex_segments(segments, heart) if segments else None

        lateral, anterior, apical = axes_about(heart.long_axis, segments.lateral if segments else None)
        down = np.cos(_TILT) * apical + np.sin(_TILT) * anterior
        self._axes = np.stack([lateral, down, np.cross(lateral, down)])
        seen = np.hstack([along(self._axes[:2], mesh.points[:, ::7].reshape(-1, 3)) for mesh in self._meshes.values()])
        low, high = seen.min(axis=1), seen.max(axis=1)
        self._scale = (1 - 2 * _MARGIN) * pixels / float((high - low).max())
        self._offset = np.array([*(pixels / 2 - self._scale * (low + high) / 2), 0], np.float32)[:, None]

    def render(self, frame: int) -> np.ndarray:
        """(pixels, pixels, 4), uint8 RGBA; transparent round the heart."""
        drawn = [self._fragments(key, frame) for key in self._meshes]
        pixel, depth, colour = (np.concatenate(parts, axis=-1) for parts in zip(*drawn, strict=True))
        nearest = np.full(self._pixels**2, np.inf, depth.dtype)
        np.minimum.at(nearest, pixel, depth)
        shown = depth == nearest[pixel]
        image = np.zeros((self._pixels**2, 4), np.uint8)
        image[pixel[shown], :3], image[pixel[shown], 3] = colour[:, shown].T, 255
        return image.reshape(self._pixels, self._pixels, 4)

    def _fragments(self, key: str, frame: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pixels that a mesh covers, as flat indices; and their depths, and (3, fragments) colours."""
        mesh = self._meshes[key]
        points, corners = self._scale * along(self._axes, mesh.points[frame]) + self._offset, mesh.triangles.T
        a, b, c = points.take(corners, axis=1).swapaxes(0, 1)
        faces = np.cross(b - a, c - a, axis=0)
        normals = np.stack([np.bincount(corners.ravel(), np.tile(part, 3), points.shape[1]) for part in faces])
        light = _AMBIENT + (1 - _AMBIENT) * (_LIGHT @ normals / (np.linalg.norm(normals, axis=0) + 1e-9)).clip(0, 1)

        corners = corners.compress(faces[2] < 0, axis=1)  # those that face the eye
        pixel, triangle, weights = _rasterise(points[0].take(corners), points[1].take(corners), self._pixels)
        corners = corners.take(triangle, axis=1)
        depth, light = ((values.take(corners) * weights).sum(axis=0) for values in (points[2], light))
        if key == MYO and self._thickness and self._segment is not None:
            rgb = self._thickness.colours(frame).T.take(self._segment[np.choose(weights.argmax(axis=0), corners)], 1)
        else:
            rgb = np.array(STRUCTURES[key].rgb)[:, None]
        return pixel, depth, (rgb * light).astype(np.uint8)


def _rasterise(x: np.ndarray, y: np.ndarray, pixels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixel centres in triangles of (3, triangles) corners: flat index, triangle, and (3, ...) corner weights."""
    left, right, top, bottom = np.ceil([x.min(0), x.max(0), y.min(0), y.max(0)]).clip(0, pixels).astype(np.intp)
    triangle, count = integer_ranges(np.zeros_like(left), (right - left) * (bottom - top))
    row, column = np.divmod(count, (right - left)[triangle])
    row, column = row + top[triangle], column + left[triangle]
    x, y = x.take(triangle, axis=1) - column.astype(x.dtype), y.take(triangle, axis=1) - row.astype(y.dtype)
    areas = np.stack([x[k] * y[j] - x[j] * y[k] for j, k in ((1, 2), (2, 0), (0, 1))])
    inside = np.flatnonzero((areas.min(axis=0) >= 0) & (areas.max(axis=0) > 0))
    areas = areas.take(inside, axis=1)
    return (row * pixels + column)[inside], triangle[inside], areas / areas.sum(axis=0)
