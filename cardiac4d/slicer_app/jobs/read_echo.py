"""An echo in any format to the arrays that the application shows."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES

NEEDS = BASE


def run(folder: Path, progress: Progress, *, source: str, scale: tuple[float, float, float] | None = None) -> None:
    """scale: of a 4DView export, in place of its scale.txt."""
    from cardiac4d.io.echo import read_echo
    from cardiac4d.io.image_archive import save_images

    progress(0, "Reading the images")
    save_images(read_echo(Path(source), progress, scale=scale), folder / IMAGES)
