"""The cine stacks of an exam, for the user to choose among."""

import json
from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE

NEEDS = {module: BASE[module] for module in ("numpy", "pydicom", "SimpleITK")}
CANDIDATES = "candidates.json"  # the label of each, by its choice


def run(folder: Path, progress: Progress, *, source: str) -> None:
    from cardiac4d.io.cine import cine_candidates

    labels = {candidate.choice: candidate.label for candidate in cine_candidates(Path(source))}
    (folder / CANDIDATES).write_text(json.dumps(labels), "utf-8")
