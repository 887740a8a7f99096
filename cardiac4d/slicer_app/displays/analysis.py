"""A finished job, taken into memory so that no patient images wait in a temporary folder."""

import itertools
import re
import tempfile
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.core.measurements import Choices, Measurements
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.io.image_archive import load_images, save_images
from cardiac4d.measurements.measure import remeasure
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import MANIFEST, REPORT, SCENE
from cardiac4d.results.manifest import read_manifest, write_manifest
from cardiac4d.results.provenance import Provenance
from cardiac4d.results.read import read_results
from cardiac4d.results.report.page import write_report
from cardiac4d.results.report.shown_slices import load_shown_slices, save_shown_slices
from cardiac4d.results.tables import read_tables, write_tables
from cardiac4d.scene.bundle import write_bundle
from cardiac4d.slicer_app.jobs import IMAGES, RESULTS


@dataclass(frozen=True)
class Analysis:
    """files: those of the results folder, by their path within it. details: as `read_tables` gives them.

    radial_slices: for an echo, those that its report shows.
    """

    images: ImageSequence
    heart: BeatingHeart
    measurements: Measurements
    files: dict[str, bytes]
    details: dict[str, Any]
    radial_slices: RadialCase | None = None

    @classmethod
    def from_job(cls, folder: Path) -> "Analysis":
        results = folder / RESULTS
        files = {name: (results / name).read_bytes() for name in read_manifest(results)}
        heart, measurements = read_results(results)
        details = read_tables(results)[1]
        return cls(load_images(folder / IMAGES), heart, measurements, files, details, load_shown_slices(folder))

    @property
    def device(self) -> str:
        return self.details["device"]

    @property
    def edits(self) -> tuple[str, ...]:
        """Those besides the measurements' own."""
        return tuple(self.details["edits"])

    def with_choices(self, choices: Choices) -> "Analysis":
        """The same heart measured anew, with its tables and report to match."""
        measurements = remeasure(self.measurements, choices)
        provenance = Provenance(**{field.name: self.details[field.name] for field in fields(Provenance)})
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_tables(folder, measurements, self.details)
            write_report(folder / REPORT, self.radial_slices or self.images, self.heart, measurements, provenance)
            files = self.files | {path.name: path.read_bytes() for path in folder.iterdir()}
        heart = replace(self.heart, ed_frame=measurements.ed_frame, es_frame=measurements.es_frame)
        return replace(self, heart=heart, measurements=measurements, files=files)

    def save(self, parent: Path, name: str) -> Path:
        """Write the command line's results folder as a new folder in `parent`, so that nothing is replaced."""
        name = re.sub(r'[<>:"/\\|?*]', "_", name)  # a node's name may hold what no file's can
        names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        out = next(parent / candidate for candidate in names if not (parent / candidate).exists())
        with results_folder(out) as folder:
            for file, content in self.files.items():
                (folder / file).parent.mkdir(exist_ok=True)
                (folder / file).write_bytes(content)
            write_bundle(folder / SCENE, self.images, self.heart, self.measurements, self.edits)
        return out


def study_name(source: Path) -> str:
    """What to call the study in a file or folder."""
    if source.name.lower() == "dicom":
        source = source.parent
    return source.name.removesuffix(".gz").removesuffix(".nii").removesuffix(".nrrd").removesuffix(".seq") or "Heart"


def hand_over(analysis: Analysis, folder: Path) -> None:
    for name, content in analysis.files.items():
        (folder / RESULTS / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / RESULTS / name).write_bytes(content)
    write_manifest(folder / RESULTS)
    save_images(analysis.images, folder / IMAGES)
    if analysis.radial_slices:
        save_shown_slices(analysis.radial_slices, folder)


def with_exports(analysis: Analysis, folder: Path) -> Analysis:
    results = folder / RESULTS
    paths = (path for path in results.rglob("*") if path.is_file() and path.name != MANIFEST)
    return replace(analysis, files={path.relative_to(results).as_posix(): path.read_bytes() for path in paths})
