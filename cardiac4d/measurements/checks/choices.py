"""The warnings that come and go with the choice of ED, ES, height and weight."""

from collections.abc import Iterator

from cardiac4d.core.errors import Doubt
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.volume_curve import EF_TOLERANCE, LEAST_BEAT

PEAK_TOLERANCE = 0.05  # of the EDV: how far the curve may pass a given ED or ES without a warning
_STROKE_GAP, _STROKE_GAP_OF_EDV = 0.5, 0.15  # of the larger stroke volume; of the larger EDV


def choice_warnings(measurements: Measurements) -> Iterator[str]:
    yield from _tracking(measurements)
    yield from _extremes(measurements)
    if "rv" in measurements.ventricles:
        yield from _strokes(measurements)
    yield from _size(measurements)


def _tracking(measurements: Measurements) -> Iterator[Doubt]:
    if measurements.drawn_frames is None:
        return
    ed, es, curve = measurements.ed_frame, measurements.es_frame, measurements.volumes_ml["lv"]
    for name, frame in (("End-diastole", ed), ("End-systole", es)):
        if frame not in measurements.drawn_frames:
            tracked = f"{name} (frame {frame}) is tracked rather than drawn, so the EF may be too low; draw that frame."
            yield Doubt(tracked, ["lv"])
    ejected, most = 1 - curve[es] / curve[ed], 1 - curve.min() / curve.max()
    if most - ejected > EF_TOLERANCE:
        yield Doubt(
            f"The EF is {ejected:.1%} from frame {ed} to frame {es}, but {most:.1%} from the largest ventricle "
            f"(frame {curve.argmax()}) to the smallest (frame {curve.argmin()}); check which frames are ED and ES.",
            ["lv"],
        )


def _extremes(measurements: Measurements) -> Iterator[Doubt]:
    curve, ventricles = measurements.volumes_ml["lv"], measurements.ventricles
    lv, too_low = ventricles["lv"], "so its EF may be too low."
    if curve.max() - lv.edv_ml > PEAK_TOLERANCE * lv.edv_ml:
        yield Doubt(f"The left ventricle is larger in frame {curve.argmax()} than at end-diastole, {too_low}", ["lv"])
    if lv.esv_ml - curve.min() > PEAK_TOLERANCE * lv.edv_ml:
        yield Doubt(f"The left ventricle is smaller in frame {curve.argmin()} than at end-systole, {too_low}", ["lv"])
    if "rv" in ventricles and ventricles["rv"].sv_ml < LEAST_BEAT * ventricles["rv"].edv_ml:
        still = "The right ventricle does not contract from end-diastole to end-systole; do not rely on its figures."
        yield Doubt(still, ["rv"])


def _strokes(measurements: Measurements) -> Iterator[Doubt]:
    lv, rv = measurements.ventricles["lv"], measurements.ventricles["rv"]
    allowed_ml = max(_STROKE_GAP * max(lv.sv_ml, rv.sv_ml), _STROKE_GAP_OF_EDV * max(lv.edv_ml, rv.edv_ml))
    if abs(lv.sv_ml - rv.sv_ml) > allowed_ml:
        yield Doubt(
            f"From frame {measurements.ed_frame} to frame {measurements.es_frame} the left ventricle ejects "
            f"{lv.sv_ml:.0f} ml and the right {rv.sv_ml:.0f} ml; unless there is a shunt or a leaking valve, "
            "one of them is wrongly outlined.",
            ["lv", "rv"],
        )


def _size(measurements: Measurements) -> Iterator[str]:
    height_cm, weight_kg = measurements.size
    if height_cm and weight_kg and not measurements.bsa_m2:
        yield (
            "The height and weight are too large to go with this heart, as a mother's are for a fetus, "
            "so no value is indexed to them."
        )
    elif not measurements.bsa_m2 and (measurements.choices.height_cm or measurements.choices.weight_kg):
        yield f"No value is indexed to body surface area; give the {'weight' if height_cm else 'height'} too."
