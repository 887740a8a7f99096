"""A finished job, taken into memory so that no patient images wait in a temporary folder."""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path

from cardiac4d.function.measurements import Measurements
from cardiac4d.handover import load_images
from cardiac4d.heart import BeatingHeart
from cardiac4d.jobs import IMAGES, RESULTS
from cardiac4d.results.folder import results_folder
from cardiac4d.results.layout import MEASUREMENTS, SCENE
from cardiac4d.results.manifest import read_manifest
from cardiac4d.results.read import read_results
from cardiac4d.scene.bundle import write_bundle
from cardiac4d.sequence import ImageSequence


@dataclass(frozen=True)
class Analysis:
    """files: those of the results folder, by their path within it."""

    images: ImageSequence
    heart: BeatingHeart
    measurements: Measurements
    files: dict[str, bytes]

    @classmethod
    def from_job(cls, folder: Path) -> "Analysis":
        results = folder / RESULTS
        files = {name: (results / name).read_bytes() for name in read_manifest(results)}
        return cls(load_images(folder / IMAGES), *read_results(results), files)

    @property
    def device(self) -> str:
        return json.loads(self.files[MEASUREMENTS])["device"]

    def save(self, parent: Path, name: str) -> Path:
        """Write the command line's results folder as a new folder in `parent`, so that nothing is replaced."""
        name = re.sub(r'[<>:"/\\|?*]', "_", name)  # a node's name may hold what no file's can
        names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        out = next(parent / candidate for candidate in names if not (parent / candidate).exists())
        with results_folder(out) as folder:
            for file, content in self.files.items():
                (folder / file).parent.mkdir(exist_ok=True)
                (folder / file).write_bytes(content)
            write_bundle(folder / SCENE, self.images, self.heart, self.measurements)
        return out


def study_name(source: Path) -> str:
    """What to call the study in a file or folder."""
    if source.name.lower() == "dicom":
        source = source.parent
    return source.name.removesuffix(".gz").removesuffix(".nii").removesuffix(".nrrd").removesuffix(".seq") or "Heart"
