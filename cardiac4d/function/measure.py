"""From a beating heart to its measurements, or to a refusal where they would mean nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cardiac4d.errors import Refusal
from cardiac4d.function.choices import NO_CHOICES, Choices
from cardiac4d.function.measurements import Measurements
from cardiac4d.function.strain import circumferential_strain, longitudinal_strain
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.heart import BeatingHeart
from cardiac4d.structures import STRUCTURES

LEAST_BEAT = 0.02  # of the EDV: less than any living heart ejects
PEAK_TOLERANCE = 0.05  # of the EDV: how far the curve may pass a given ED or ES without a warning


def measure(
    heart: BeatingHeart,
    choices: Choices = NO_CHOICES,
    *,
    header_size: tuple[float | None, float | None] = (None, None),
    beat_ms: float | None = None,
) -> Measurements:
    """ED and ES are the heart's own where it has them, and else the frames of the largest and smallest LV."""
    volumes_ml = {key: _volumes_ml(heart, key) for key in STRUCTURES if key in heart.meshes}
    lv = volumes_ml["lv"]
    ed_frame = int(lv.argmax() if heart.ed_frame is None else heart.ed_frame)
    es_frame = int(lv.argmin() if heart.es_frame is None else heart.es_frame)
    if np.ptp(lv) < LEAST_BEAT * lv.max():
        raise Refusal("The left ventricle does not beat in these images; give a sequence that covers a cardiac cycle.")
    if lv[es_frame] > (1 - LEAST_BEAT) * lv[ed_frame]:
        raise Refusal(
            f"The left ventricle is no smaller at end-systole (frame {es_frame}) than at end-diastole "
            f"(frame {ed_frame}); check that the two are not swapped."
        )
    gls_percent = longitudinal_strain(heart, ed_frame, es_frame)
    if not np.isfinite(gls_percent):
        raise Refusal("The wall found does not surround the left ventricle; check that the images show all of it.")
    gcs_percent = circumferential_strain(heart, ed_frame, es_frame)
    if not np.isfinite(gcs_percent):
        raise Refusal("The left ventricle found is in pieces; check that the images show all of it.")
    measurements = Measurements(volumes_ml, heart.times_ms, ed_frame, es_frame, gls_percent, gcs_percent)
    return replace(measurements, warnings=(*heart.warnings, *_doubts(measurements)))


def _volumes_ml(heart: BeatingHeart, key: str) -> np.ndarray:
    mesh = heart.meshes[key]
    with np.errstate(invalid="ignore"):
        volumes = enclosed_volume(mesh.points, mesh.triangles) / 1000
    sound = np.isfinite(volumes) & (volumes > 0)
    if not sound.all():
        raise Refusal(
            f"The {STRUCTURES[key].name.lower()} could not be reconstructed in frame {sound.argmin()}; "
            "check that the images show all of it."
        )
    return volumes


def _doubts(measurements: Measurements) -> Iterator[str]:
    curve, ventricles = measurements.volumes_ml["lv"], measurements.ventricles
    lv = ventricles["lv"]
    if curve.max() - lv.edv_ml > PEAK_TOLERANCE * lv.edv_ml:
        yield f"The left ventricle is larger in frame {curve.argmax()} than at end-diastole, so its EF may be too low."
    if lv.esv_ml - curve.min() > PEAK_TOLERANCE * lv.edv_ml:
        yield f"The left ventricle is smaller in frame {curve.argmin()} than at end-systole, so its EF may be too low."
    if "rv" in ventricles and ventricles["rv"].sv_ml < LEAST_BEAT * ventricles["rv"].edv_ml:
        yield "The right ventricle does not contract from end-diastole to end-systole; do not rely on its figures."
