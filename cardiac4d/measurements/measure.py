"""From a beating heart to its measurements, or to a refusal where they would mean nothing."""

from dataclasses import replace

import numpy as np

from cardiac4d.core.errors import Refusal
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.measurements import NO_CHOICES, Choices, Measurements, Size
from cardiac4d.core.structures import LV, MYO, RV, STRUCTURES
from cardiac4d.core.volume_curve import LEAST_BEAT, own_frames
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.measurements.checks.beat import choice_warnings
from cardiac4d.measurements.wall import measure_wall, strain_percent


def measure(
    heart: BeatingHeart,
    choices: Choices = NO_CHOICES,
    *,
    header_size: Size = (None, None),
    beat_ms: float | None = None,
) -> Measurements:
    """ED and ES are the chosen ones, or else the heart's own, or else the frames of the largest and smallest LV.

    header_size, beat_ms: the patient's height and weight, and the time between beats, where the input states them.
    """
    volumes_ml = {key: _volumes_ml(heart, key) for key in STRUCTURES if key in heart.meshes}
    lv = volumes_ml[LV]
    ed_frame = int(lv.argmax() if heart.ed_frame is None else heart.ed_frame)
    es_frame = int(lv.argmin() if heart.es_frame is None else heart.es_frame)
    if np.ptp(lv) < LEAST_BEAT * lv.max():
        raise Refusal("The left ventricle does not beat in these images; give a sequence that covers a cardiac cycle.")
    lengths, segments = measure_wall(heart.aligned, volumes_ml)
    if not np.isfinite(lengths["longitudinal"][[ed_frame, es_frame]]).all():
        raise Refusal("The wall found does not surround the left ventricle; check that the images show all of it.")
    if heart.determined.length == "assumed":
        lengths["longitudinal"] = np.full(heart.frames, np.nan)
    if heart.determined.wall == "assumed":
        del volumes_ml[MYO]
        lengths["radial"][:] = np.nan
    found = Measurements(
        volumes_ml,
        heart.times_ms,
        ed_frame,
        es_frame,
        strains_percent={},
        found_frames=(ed_frame, es_frame),
        segments=None if heart.determined.wall == "assumed" else segments,
        header_size=header_size,
        beat_ms=beat_ms,
        determined=heart.determined,
        drawn_frames=heart.drawn_frames,
        uncertainty=heart.uncertainty,
        long_axis_mm=heart.long_axis_mm,
        found_rv_frames=_rv_frames(heart, volumes_ml[RV], ed_frame, es_frame) if RV in volumes_ml else None,
    )
    return _with_choices(found, choices, lengths, heart.warnings)


def remeasure(measurements: Measurements, choices: Choices) -> Measurements:
    """With these choices in place of the earlier ones. It needs no meshes, and takes no time."""
    lengths = {name: 100 + curve for name, curve in measurements.strains_percent.items()}
    return _with_choices(measurements, choices, lengths, standing_warnings(measurements))


def standing_warnings(measurements: Measurements) -> tuple[str, ...]:
    """Those that hold whatever the choices."""
    passing = set(choice_warnings(measurements))
    return tuple(warning for warning in measurements.warnings if warning not in passing)


def _rv_frames(heart: BeatingHeart, volumes_ml: np.ndarray, ed_frame: int, es_frame: int) -> tuple[int, int] | None:
    """Its own, but where the heart's frames are fixed because only those were seen whole, or were labelled."""
    if heart.frames == 2:
        return None
    own_ed, own_es = own_frames(volumes_ml, ed_frame, es_frame)
    labels = (heart.given_labels or {}).values()
    if labels and not any(STRUCTURES[RV].label in labelled for labelled in labels):
        return own_ed, own_es
    return own_ed if heart.ed_frame is None else ed_frame, own_es if heart.es_frame is None else es_frame


def _with_choices(
    measurements: Measurements, choices: Choices, lengths: dict[str, np.ndarray], warnings: tuple[str, ...]
) -> Measurements:
    choices.check_frames(measurements.frames)
    ed_frame = measurements.found_frames[0] if choices.ed_frame is None else choices.ed_frame
    es_frame = measurements.found_frames[1] if choices.es_frame is None else choices.es_frame
    strains = {name: strain_percent(curve, ed_frame) for name, curve in lengths.items()}
    chosen = replace(measurements, ed_frame=ed_frame, es_frame=es_frame, strains_percent=strains, choices=choices)
    # A right ventricle can be truly still, so only a user's frames are refused for it.
    for key in (LV, RV) if (choices.rv_ed_frame, choices.rv_es_frame) != (None, None) else (LV,):
        name, (ed, es) = STRUCTURES[key].name.lower(), chosen.frames_of(key)
        if key not in chosen.ventricles:
            raise Refusal(f"There is no {name} in this result; leave out its frames.")
        if chosen.ventricles[key].ef_percent < 100 * LEAST_BEAT:
            raise Refusal(
                f"The {name} is no smaller at end-systole (frame {es}) than at end-diastole (frame {ed}); "
                "check that the two are not swapped."
            )
    if not np.isfinite(chosen.gcs_percent):
        raise Refusal("The left ventricle found is in pieces; check that the images show all of it.")
    return replace(chosen, warnings=tuple(dict.fromkeys((*warnings, *choice_warnings(chosen)))))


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
