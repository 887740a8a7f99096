"""What the network gives back to the application."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

_FILE = "proposals.npz"


@dataclass(frozen=True)
class Proposals:
    """places: (pictures, 2). masks: (pictures, rows, columns), empty where no ventricle was found.

    doubts: (pictures,). weights: their SHA-256. device: which one the network ran on, and why.
    """

    places: np.ndarray
    masks: np.ndarray
    doubts: np.ndarray
    weights: str
    device: str

    def save(self, folder: Path) -> None:
        np.savez(folder / _FILE, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Proposals":
        with np.load(folder / _FILE) as arrays:
            return cls(
                arrays["places"], arrays["masks"], arrays["doubts"], str(arrays["weights"]), str(arrays["device"])
            )
