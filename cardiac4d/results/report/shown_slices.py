"""The radial slices that a report shows, and their way to the application, which remakes the report after an edit."""

from pathlib import Path

import numpy as np

from cardiac4d.core.radial_case import RadialCase

_SHOWN = 6
_FILE = "shown-slices.npz"


def shown_slices(slices: int) -> list[int]:
    return np.unique(np.linspace(0, slices - 1, _SHOWN, endpoint=False).astype(int)).tolist()


def save_shown_slices(case: RadialCase, folder: Path) -> None:
    geometry = {name: getattr(case, name) for name in ("slices", "pixel_mm", "to_lps", "between_columns")}
    np.savez(folder / _FILE, images=case.images[:, shown_slices(case.slices)], **geometry)


def load_shown_slices(folder: Path) -> RadialCase | None:
    """A case without masks whose other slices are black; None where the job was not an echo's."""
    if not (folder / _FILE).exists():
        return None
    with np.load(folder / _FILE) as saved:
        shown, slices = saved["images"], int(saved["slices"])
        images = np.zeros((len(shown), slices, *shown.shape[2:]), shown.dtype)
        images[:, shown_slices(slices)] = shown
        drawn, pixel_mm, between_columns = np.zeros(images.shape[:2], bool), saved["pixel_mm"], saved["between_columns"]
        return RadialCase("", images, None, drawn, (*pixel_mm,), saved["to_lps"], between_columns=bool(between_columns))
