"""What the user may decide about a measurement."""

from dataclasses import dataclass

from cardiac4d.core.errors import Refusal

# From a premature baby to the largest adult; wide enough for anyone, and no metre or gram passes.
HEIGHTS_CM, WEIGHTS_KG = (25, 260), (0.4, 400)


@dataclass(frozen=True)
class Choices:
    """Each is None to leave it to the input and the method. Frames count from 0."""

    ed_frame: int | None = None
    es_frame: int | None = None
    height_cm: float | None = None
    weight_kg: float | None = None

    def __post_init__(self) -> None:
        for name, value, (least, most), unit in (
            ("height", self.height_cm, HEIGHTS_CM, "centimetres"),
            ("weight", self.weight_kg, WEIGHTS_KG, "kilograms"),
        ):
            if value is not None and not least <= value <= most:
                raise Refusal(f"A {name} of {value:g} is not possible; give it in {unit}, from {least} to {most}.")

    def check_frames(self, frames: int) -> None:
        for name, frame in (("end-diastole", self.ed_frame), ("end-systole", self.es_frame)):
            if frame is not None and not 0 <= frame < frames:
                raise Refusal(f"There is no frame {frame} to be {name}; give one from 0 to {frames - 1}.")


NO_CHOICES = Choices()
