"""A short-axis cine MRI of a beating heart whose meshes and volumes are known."""

from dataclasses import dataclass

import numpy as np

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.images import ImageSequence
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.phantom.canvas import Canvas, Texture
from cardiac4d.phantom.chambers import paint_heart
from cardiac4d.phantom.cycle import contraction
from cardiac4d.phantom.torso import paint_torso
from cardiac4d.phantom.ventricles import CAVITY_LENGTH, Variant, Ventricles

BEAT_MS = 900.0
USUAL_LONG_AXIS = (0.68, -0.6, -0.42)
_BASE_LPS = (25.0, -15.0, 20.0)
_ACROSS_SLICE = np.array([-0.3, -0.1, 0.1, 0.3])  # the sections averaged into a slice, which leaves a 20% gap
_HEART_CENTRE, _HEART_REACH = (-14, -4), 70  # in heart space; nothing farther out moves
NOISE, FULL_SCALE = 0.016, 600


@dataclass(frozen=True)
class CmrPhantom:
    """heart: the true meshes. volumes_ml: their (frames,) volumes, by structure."""

    sequence: ImageSequence
    heart: BeatingHeart
    volumes_ml: dict[str, np.ndarray]


def cmr_phantom(
    *,
    frames: int = 20,
    slices: int = 11,
    size: tuple[int, int] = (176, 192),
    pixel_mm: float = 1.5,
    slice_mm: float = 10.0,
    heart_scale: float = 1.0,
    ef_percent: float = 60.0,
    long_axis: tuple[float, float, float] = USUAL_LONG_AXIS,
    turn_degrees: float = 0.0,
    base_first: bool = False,
    start_phase: float = 0.0,
    slice_offset: float = 0.0,
    valve_tilt_degrees: float = 0.0,
    twist_degrees: float = 0.0,
    akinetic_segment: int | None = None,
    seed: int = 0,
) -> CmrPhantom:
    """One beat, in a stack that is square to the LV's axis and centred on it.

    size: (rows, columns).
    heart_scale: multiplies every length of the anatomy. At 1 the LV is 90 mm long and holds 140 ml at ED.
    ef_percent: the LV's. The RV ejects the same volume, out of 150 ml.
    long_axis: from the base towards the apex, in LPS.
    turn_degrees: turns the images in their plane. At 0 the RV is on the left and the liver below.
    base_first: the order of the slices. Apex first is their order along the images' normal.
    start_phase: the fraction of the beat that has passed since ED at frame 0.
    slice_offset: moves the stack towards the apex, in slices.
    valve_tilt_degrees: makes the valve plane oblique to the slices; it rises towards the outflow tracts.
    twist_degrees: of the apex against the base at ES. The meshes' vertices turn with the tissue.
    akinetic_segment: an AHA segment, from 1 to 16, that neither moves inwards nor thickens. The rest makes up for it.
    seed: sets the tissues' texture and the noise, never the meshes.
    """
    twist = float(np.radians(twist_degrees)) * 100 / (ef_percent or 1)
    variant = Variant(float(np.radians(valve_tilt_degrees)), twist, akinetic_segment)
    moments = [Ventricles.squeezed(float(c) * ef_percent / 100, variant) for c in contraction(frames, start_phase)]
    shape = (slices, *size)
    spacing = np.array([pixel_mm, pixel_mm, slice_mm if base_first else -slice_mm]) / heart_scale
    index_to_heart = _stack_in_heart(shape, spacing, np.radians(turn_degrees))
    index_to_heart[2, 3] += slice_offset * abs(spacing[2])
    heart_to_lps = heart_in_patient(np.array(long_axis, float), heart_scale)
    times_ms = np.arange(frames) * BEAT_MS / frames

    voxels = _scan(moments, shape, index_to_heart, np.random.default_rng(seed))
    surfaces = [moment.surfaces() for moment in moments]
    meshes, volumes_ml = {}, {}
    for name, (_, triangles) in surfaces[0].items():
        points = np.stack([surface[name][0] for surface in surfaces]) @ heart_to_lps[:3, :3].T + heart_to_lps[:3, 3]
        meshes[name] = BeatingMesh(points, triangles)
        volumes_ml[name] = enclosed_volume(points, triangles) / 1e3
    return CmrPhantom(
        ImageSequence(voxels, heart_to_lps @ index_to_heart, times_ms, kind="phantom"),
        BeatingHeart(meshes, heart_to_lps[:3, 2] / heart_scale, times_ms),
        volumes_ml,
    )


def _stack_in_heart(shape: tuple[int, int, int], spacing: np.ndarray, turn: float) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3] = np.array([[np.cos(turn), np.sin(turn), 0], [np.sin(turn), -np.cos(turn), 0], [0, 0, 1]]) * spacing
    matrix[:3, 3] = (*_HEART_CENTRE, CAVITY_LENGTH / 2) - matrix[:3, :3] @ (np.array(shape[::-1]) - 1) / 2
    return matrix


def heart_in_patient(long_axis: np.ndarray, scale: float) -> np.ndarray:
    z = long_axis / np.linalg.norm(long_axis)
    x = np.cross((0.17, -0.42, 0.87), z)  # the anterior wall faces the head, and a little forwards
    x /= np.linalg.norm(x)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([scale * x, scale * np.cross(z, x), scale * z, _BASE_LPS])
    return matrix


def _scan(
    moments: list[Ventricles], shape: tuple[int, int, int], index_to_heart: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """(frames, slices, rows, columns) magnitudes, with partial volume, coil shading and Rician noise."""
    rows, columns = np.indices(shape[1:])
    x, y = ((a * columns + b * rows + offset).astype(np.float32) for a, b, _, offset in index_to_heart[:2])
    sections = (np.arange(shape[0])[:, None] + _ACROSS_SLICE).reshape(-1, 1, 1)
    z = (index_to_heart[2, 2] * sections + index_to_heart[2, 3]).astype(np.float32)
    pixel = 1.6 * float(np.linalg.norm(index_to_heart[:3, 0]))  # a scanner resolves less than its pixels
    texture = Texture(random)
    torso = Canvas(x, y, z, pixel, np.zeros((len(z), *shape[1:]), np.float32))
    paint_torso(torso, texture)

    def into_slices(signal: np.ndarray) -> np.ndarray:
        return signal.reshape(shape[0], len(_ACROSS_SLICE), *signal.shape[1:]).mean(1)

    near = np.nonzero(np.hypot(x - _HEART_CENTRE[0], y - _HEART_CENTRE[1]) < _HEART_REACH)
    box = tuple(slice(axis.min(), axis.max() + 1) for axis in near)
    coil = FULL_SCALE * (0.6 + 0.9 * np.exp(-((x + 100) ** 2 + (y - 50) ** 2) / 130**2))
    signal = into_slices(torso.signal)
    voxels = np.empty((len(moments), *shape), np.int16)
    for frame, moment in zip(voxels, moments, strict=True):
        canvas = Canvas(x[box], y[box], z, pixel, torso.signal[:, box[0], box[1]].copy())
        paint_heart(canvas, moment, texture)
        signal[:, box[0], box[1]] = into_slices(canvas.signal)
        real, imaginary = NOISE * random.standard_normal((2, *shape), np.float32)
        frame[:] = np.ceil(coil * np.sqrt((signal + real) ** 2 + imaginary**2))
    return voxels
