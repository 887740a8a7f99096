"""What made a result."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version

from cardiac4d import __version__


def software_versions(*packages: str) -> dict[str, str]:
    return {
        "cardiac4d": __version__,
        "python": platform.python_version(),
        **{package: version(package) for package in ("numpy", *packages)},
    }


@dataclass(frozen=True)
class Provenance:
    """device: which and why. weights: their name and sha256. options: the user's choices that bear on the result.

    edits: what the user corrected by hand, a sentence each. A changed ED or ES is among the measurements' own.
    """

    method: str
    device: str
    weights: dict[str, str]
    options: Mapping[str, object]
    versions: dict[str, str] = field(default_factory=lambda: software_versions("torch"))
    edits: tuple[str, ...] = ()
