"""The two weights files, which lie together in a folder."""

import hashlib
from dataclasses import asdict
from pathlib import Path

from cardiac4d.core.errors import Refusal
from cardiac4d.core.resources import weights_path
from cardiac4d.inference.weights import load_network, save_network
from cardiac4d.radial.scope.config import Config
from cardiac4d.radial.scope.detector import Detector
from cardiac4d.radial.scope.network import ScopeNet

_SCOPE, _DETECTOR = "scope.safetensors", "detector.safetensors"
_SCOPE_FORMAT, _DETECTOR_FORMAT = "cardiac4d-scope-1", "cardiac4d-detector-1"


def save_weights(network: ScopeNet, detector: Detector, folder: Path) -> None:
    save_network(network, folder / _SCOPE, _SCOPE_FORMAT, asdict(network.config))
    save_network(detector, folder / _DETECTOR, _DETECTOR_FORMAT, {})


def load_weights(folder: Path | None = None) -> tuple[ScopeNet, Detector]:
    """By default, those shipped."""
    scope, detector = _files(folder)
    return (
        load_network(scope, _SCOPE_FORMAT, "SCOPE-Net", lambda **sizes: ScopeNet(Config(**sizes))),
        load_network(detector, _DETECTOR_FORMAT, "detector", Detector),
    )


def describe_weights(folder: Path | None = None) -> dict[str, str]:
    """As `Provenance` takes them. The digest is of both files, one after the other."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in _files(folder))).hexdigest()
    return {"name": f"{_SCOPE} and {_DETECTOR}", "sha256": digest}


def change_times(folder: Path | None = None) -> tuple[int, ...]:
    """Of those of the files that exist, in nanoseconds."""
    return tuple(path.stat().st_mtime_ns for path in _files(folder) if path.exists())


def _files(folder: Path | None) -> tuple[Path, Path]:
    folder = folder or weights_path("scope").parent
    folder = folder.parent if folder.name in (_SCOPE, _DETECTOR) else folder
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder of echo weights: give the one that `cardiac4d train` wrote.")
    return folder / _SCOPE, folder / _DETECTOR
