"""The result of one study: what the pipelines return, a results folder stores, and a scene shows."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version

from cardiac4d.core import __version__
from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Measurements

RESEARCH_USE = "For research use, not a medical device."
LONG_AXIS_KINDS = ("4ch", "2ch", "3ch")


@dataclass(frozen=True)
class View:
    """One of a study's image sequences, on its own grid. A plane is a view of one slice.

    name: unique within the study. The report captions a plane with it.
    kind: "short-axis", "radial", "live", "volume", or a long-axis view's, such as "4ch". It selects the checks.
    acquired: False where the images were resampled from the other views, for display.
    """

    name: str
    kind: str
    images: ImageSequence
    acquired: bool = True


@dataclass(frozen=True)
class Provenance:
    """What made a result.

    device: which and why. weights: their name and sha256. options: the user's choices that bear on the result.
    input_crc32: of the images and any labels given, by which a later run tells whether it is of the same study.
    """

    method: str
    device: str = ""
    weights: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    timings_s: dict[str, float] = field(default_factory=dict)
    input_crc32: int | None = None


@dataclass(frozen=True)
class Result:
    """views: a scene shows the first, and `heart.given_labels` lie on it.

    edits: the user's corrections to the contours, a sentence each.
    attachments: the method's own files, such as an echo's masks, by their path in a results folder.
    """

    views: tuple[View, ...]
    heart: BeatingHeart
    measurements: Measurements
    provenance: Provenance
    edits: tuple[str, ...] = ()
    attachments: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def images(self) -> ImageSequence:
        return self.views[0].images

    @property
    def acquired_views(self) -> tuple[View, ...]:
        """The views on which to check contours. A result that has only resampled ones gives those."""
        return tuple(view for view in self.views if view.acquired) or self.views

    @property
    def long_axis_views(self) -> tuple[View, ...]:
        return tuple(view for view in self.views if view.kind in LONG_AXIS_KINDS)

    @property
    def numbers(self) -> dict[str, float]:
        """By the keys of cohort.csv, such as "lv.ef_percent". What could not be measured is absent."""
        return {row.key: float(row.value) for row in self.measurements.rows()}

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.measurements.warnings

    @property
    def notes(self) -> tuple[str, ...]:
        """The readers' choices that change no number."""
        return tuple(dict.fromkeys(note for view in self.views for note in view.images.notes))

    @property
    def all_edits(self) -> tuple[str, ...]:
        """With the frames and sizes that the user chose."""
        return (*self.edits, *self.measurements.edits)

    @property
    def key_frames(self) -> dict[str, int]:
        return {"ed": self.measurements.ed_frame, "es": self.measurements.es_frame}


def software_versions(*packages: str) -> dict[str, str]:
    return {
        "cardiac4d": __version__,
        "python": platform.python_version(),
        **{package: version(package) for package in ("numpy", *packages)},
    }
