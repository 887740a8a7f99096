"""A built-in phantom's images, for Sample Data."""

from pathlib import Path

from cardiac4d.core.progress import Progress
from cardiac4d.slicer_app.jobs import BASE, IMAGES

NEEDS = {module: BASE[module] for module in ("numpy", "scipy", "vtkmodules")}  # Slicer bundles these
EF_PERCENT = 60.0  # of the left ventricle, in both


def run(folder: Path, progress: Progress, *, kind: str) -> None:
    """kind: cmr or echo."""
    from cardiac4d.io.image_archive import save_images
    from cardiac4d.phantom.cmr import cmr_phantom
    from cardiac4d.phantom.echo import echo_phantom

    phantom = cmr_phantom(ef_percent=EF_PERCENT) if kind == "cmr" else echo_phantom(ef_percent=EF_PERCENT)
    save_images(phantom.sequence, folder / IMAGES)
