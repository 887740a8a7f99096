"""What every export is made from."""

from dataclasses import dataclass

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Measurements
from cardiac4d.core.radial_case import RadialCase

RESEARCH_USE = "For research use, not a medical device."


@dataclass(frozen=True)
class Findings:
    """edits: as in `Provenance`."""

    images: ImageSequence | RadialCase
    heart: BeatingHeart
    measurements: Measurements
    edits: tuple[str, ...] = ()

    @property
    def all_edits(self) -> tuple[str, ...]:
        """With the frames and sizes that the user chose."""
        return (*self.edits, *self.measurements.edits)

    @property
    def key_frames(self) -> dict[str, int]:
        return {"ed": self.measurements.ed_frame, "es": self.measurements.es_frame}
