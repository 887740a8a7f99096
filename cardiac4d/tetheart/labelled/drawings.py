"""The frames that the user has drawn, in a job's folder."""

from pathlib import Path

import numpy as np

_NAME = "drawings.npz"


def save_drawings(labels: dict[int, np.ndarray], folder: Path) -> None:
    np.savez(folder / _NAME, frames=list(labels), labels=list(labels.values()))


def load_drawings(folder: Path) -> dict[int, np.ndarray]:
    with np.load(folder / _NAME) as arrays:
        return dict(zip(arrays["frames"].tolist(), arrays["labels"], strict=True))
